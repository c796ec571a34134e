#include "pick/input/read_traffic.hpp"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <fstream>
#include <system_error>
#include <utility>

#include "pick/input/errors.hpp"
#include "pick/input/row_reader.hpp"
#include "pick/text.hpp"

namespace sluice::pick {
namespace {

std::unique_ptr<RowReader> reader_for(LineReader& lines) {
  if (!lines.next_filled()) throw InputError{lines.file(), "the file is empty"};
  if (lines.text().starts_with('{')) {
    throw InputError{lines.file(), lines.number(),
                     "this looks like JSON; the formats read are CSV, TSV and access logs"};
  }
  return looks_like_access_log(lines.text()) ? access_log_reader(lines) : delimited_reader(lines);
}

Cost parse_cost(std::string_view text) {
  // Data frames write 12 as 12.0. Three zeros could be a thousand, so they are not taken.
  const std::size_t point = std::min(text.find('.'), text.size());
  const std::string_view fraction = text.substr(point);
  if (!all_digits(text.substr(0, point)) ||
      !(fraction.empty() || fraction == ".0" || fraction == ".00")) {
    throw BadValue{"the cost " + excerpt(text) +
                   " is not a whole number of 0 or more, in digits alone"};
  }
  Cost cost = 0;
  if (std::from_chars(text.data(), text.data() + point, cost).ec != std::errc{}) {
    throw BadValue{"the cost " + excerpt(text) + " is too large"};
  }
  return cost;
}

std::string_view key_of(const Row& row, const Fields& fields) {
  if (!fields.key) return {};
  const std::string& key = row.cells[*fields.key];
  if (key.empty()) throw BadValue{"the key is empty; fill it in, or choose another with --key"};
  return key;
}

std::string describe(const RowReader& reader, const Fields& fields, const TimeParser& times) {
  const std::vector<std::string>& names = reader.header().cells;
  return std::string{reader.format()} + "; time: " + excerpt(names[fields.time]) + " (" +
         times.form() + "); key: " + (fields.key ? excerpt(names[*fields.key]) : "none") +
         "; cost: " + (fields.cost ? excerpt(names[*fields.cost]) : "1 a call");
}

}  // namespace

Traffic read_traffic(std::streambuf& bytes, const std::string& file, const ReadOptions& options) {
  LineReader lines{bytes, file};
  const std::unique_ptr<RowReader> reader = reader_for(lines);
  Row row = reader->header();
  try {
    const Fields fields = choose_fields(row.cells, options.fields);
    TimeParser times{options.time_unit};
    TrafficBuilder builder;
    if (!reader->next(row)) throw BadValue{"there is a header but no row below it"};
    do {
      const Duration time = times.parse(row.cells[fields.time]);
      const Cost cost = fields.cost ? parse_cost(row.cells[*fields.cost]) : 1;
      builder.add(time, key_of(row, fields), cost);
    } while (reader->next(row));
    return std::move(builder).finish(printable(file), describe(*reader, fields, times));
  } catch (const BadValue& cause) {
    throw InputError{file, row.line, cause.what()};
  }
}

Traffic read_traffic_file(const std::string& path, const ReadOptions& options) {
  std::filebuf bytes;
  if (bytes.open(path, std::ios::in | std::ios::binary) == nullptr) {
    throw InputError{path, "cannot open: " + std::generic_category().message(errno)};
  }
  try {
    return read_traffic(bytes, path, options);
  } catch (const std::ios::failure& failure) {
    throw InputError{path, "cannot read: " + failure.code().message()};
  }
}

}  // namespace sluice::pick
