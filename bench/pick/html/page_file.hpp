#pragma once

#include <string>
#include <string_view>

namespace sluice::pick::html {

/// Throws std::runtime_error if the page could not be written there, or would replace a file that
/// is no page, as it would a log that was taken for the flag's value. Changes nothing.
void check_page_file(const std::string& path);

/// Throws std::runtime_error.
void write_page_file(const std::string& path, std::string_view page);

}  // namespace sluice::pick::html
