#pragma once

#include <memory>
#include <string>

#include "pick/input/row_reader.hpp"

namespace sluice::pick {

/// The reader whose format and wrapper fit the most of the first lines. `format` is the text of
/// --format, or empty for any known one. The lines must outlive the reader. Throws InputError.
[[nodiscard]] std::unique_ptr<RowReader> reader_for(LineReader& lines, const std::string& format,
                                                    const FieldNames& names);

/// Throws std::invalid_argument unless the text names or describes a format.
void check_format(const std::string& format);

}  // namespace sluice::pick
