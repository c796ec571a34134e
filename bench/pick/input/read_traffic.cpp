#include "pick/input/read_traffic.hpp"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <system_error>
#include <utility>

#include "pick/input/errors.hpp"
#include "pick/input/log_file.hpp"
#include "pick/input/progress.hpp"
#include "pick/input/row_reader.hpp"
#include "pick/text.hpp"

namespace sluice::pick {
namespace {

/// The first line that shows a format decides, since a log may begin in the middle of a line.
std::unique_ptr<RowReader> reader_for(LineReader& lines, const FieldNames& names) {
  constexpr std::size_t lines_surveyed = 1000;
  const std::vector<Line> preview = lines.preview(lines_surveyed);
  if (preview.empty()) throw InputError{lines.file(), "the file is empty"};
  for (const Line& line : preview) {
    if (looks_like_json(line.text)) return json_lines_reader(lines, preview);
    if (looks_like_access_log(line.text)) return access_log_reader(lines, preview);
    if (looks_like_header(line.text, names)) break;
  }
  try {
    require_text(preview.front().text);
  } catch (const BadValue& cause) {
    throw InputError{lines.file(), preview.front().number, cause.what()};
  }
  return delimited_reader(lines, preview, names);
}

Cost parse_cost(std::string_view text) {
  // Data frames write 12 as 12.0. Three zeros could be a thousand, so they are not taken.
  const std::size_t point = std::min(text.find('.'), text.size());
  const std::string_view fraction = text.substr(point);
  if (!all_digits(text.substr(0, point)) ||
      !(fraction.empty() || fraction == ".0" || fraction == ".00")) {
    refuse_exponent("cost", text);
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
  return fields.key_has_port ? without_port(key) : key;
}

std::string describe(const Layout& layout, const Fields& fields, const TimeParser& times) {
  const auto name = [&](std::size_t column) { return excerpt(layout.columns[column].name); };
  return std::string{layout.format} + "; time: " + name(fields.time) + " (" + times.form() +
         "); key: " + (fields.key ? name(*fields.key) : "none") +
         (fields.key_has_port ? " (less any port)" : "") +
         "; cost: " + (fields.cost ? name(*fields.cost) : "1 a call");
}

/// Gathers the files of one log. Each has its own format and header.
class LogReader {
 public:
  explicit LogReader(const ReadOptions& options) : options_{&options}, times_{options.times} {}

  /// Among several files, one with no rows is no fault: rotation leaves them.
  void read(std::streambuf& bytes, const std::string& file, bool may_be_empty) {
    LineReader lines{bytes, file};
    if (may_be_empty && lines.preview(1).empty()) {
      warnings_.push_back(printable(file) + " is empty");
      return;
    }
    const std::unique_ptr<RowReader> reader = reader_for(lines, options_->fields);
    const Layout& layout = reader->layout();
    Row row{.line = layout.line, .cells = {}};
    const std::int64_t rows_before = events_ + skipped_;
    try {
      read_rows(*reader, row, file);
    } catch (const Refusal& cause) {
      throw InputError{file, row.line, cause.what()};
    }
    if (events_ + skipped_ == rows_before) {
      if (!may_be_empty)
        throw InputError{file, layout.line, "there is a header but no row below it"};
      warnings_.push_back(printable(file) + " has a header but no row");
    }
    if (!layout.title.empty()) {
      warnings_.push_back(printable(file) + ": took " + counted(std::ssize(layout.title), "line") +
                          " above the header for a title: " + excerpt(layout.title.front().text));
    }
  }

  Traffic finish(const std::string& source) && {
    if (events_ == 0) {
      throw InputError{source, skipped_ == 0 ? "there is no row"
                                             : "no row can be read; the first: " + first_skipped_};
    }
    std::string reading;
    for (const std::string& one : readings_)
      reading += (reading.empty() ? "" : " | ") + one;
    if (skipped_ > 0) {
      warnings_.push_back("skipped " + counted(skipped_, "unreadable row") +
                          "; the first: " + first_skipped_);
    }
    Traffic traffic = std::move(builder_).finish(printable(source), std::move(reading));
    traffic.warnings = std::move(warnings_);
    traffic.skipped_rows = skipped_;
    return traffic;
  }

 private:
  void read_rows(RowReader& reader, Row& row, const std::string& file) {
    FieldNames names = options_->fields;
    if (names.key.empty()) names.key = reader.layout().usual_key;
    Fields fields = choose_fields(reader.layout().columns, names);
    sources_.clear();
    for (const std::string& name : options_->attributes) {
      const std::optional<Source> source = find_source(reader.layout().columns, name);
      if (!source) continue;
      sources_.emplace_back(builder_.attribute_named(name), *source);
      fields.further.push_back(source->column);
    }
    reader.select(fields);
    times_.set_unit(options_->times.unit ? options_->times.unit : fields.time_unit);

    const std::int64_t events_before = events_;
    for (bool more = true; more;) {
      try {
        more = reader.next(row);
        if (more) add(row, fields);
      } catch (const BadValue& cause) {
        skip(file, row.line, cause.what());
      }
    }
    const std::string reading = describe(reader.layout(), fields, times_);
    if (events_ > events_before &&
        std::find(readings_.begin(), readings_.end(), reading) == readings_.end()) {
      readings_.push_back(reading);
    }
  }

  void add(const Row& row, const Fields& fields) {
    const Duration time = times_.parse(row.cells[fields.time]);
    const Cost cost = fields.cost ? parse_cost(row.cells[*fields.cost]) : 1;
    builder_.add(time, key_of(row, fields), cost);
    for (const auto& [attribute, source] : sources_) {
      const std::string_view value = source.value_in(row.cells);
      if (!value.empty()) builder_.set_attribute(attribute, value);
    }
    ++events_;
  }

  void skip(const std::string& file, std::size_t line, const std::string& cause) {
    if (!options_->skip_bad_rows) {
      throw InputError{file, line, cause + " (--skip-bad-rows skips and counts such rows)"};
    }
    if (skipped_++ == 0) first_skipped_ = InputError{file, line, cause}.what();
  }

  const ReadOptions* options_;
  TimeParser times_;
  TrafficBuilder builder_;
  std::vector<std::pair<std::size_t, Source>> sources_;
  std::vector<std::string> readings_;
  std::vector<std::string> warnings_;
  std::int64_t events_ = 0;
  std::int64_t skipped_ = 0;
  std::string first_skipped_;
};

/// 0 where any size is unknown.
std::uint64_t bytes_on_disk(const std::vector<std::string>& paths) {
  std::uint64_t total = 0;
  for (const std::string& path : paths) {
    std::error_code unknown;
    total += std::filesystem::file_size(path, unknown);
    if (unknown) return 0;
  }
  return total;
}

}  // namespace

Traffic read_traffic(std::streambuf& bytes, const std::string& file, const ReadOptions& options) {
  LogReader log{options};
  log.read(bytes, file, false);
  return std::move(log).finish(file);
}

Traffic read_traffic_files(const std::vector<std::string>& paths, const ReadOptions& options,
                           std::ostream* terminal) {
  LogReader log{options};
  Progress progress{terminal, "reading", bytes_on_disk(paths)};
  std::uint64_t done = 0;
  for (const std::string& path : paths) {
    if (std::count(paths.begin(), paths.end(), path) > 1) {
      throw InputError{name_of_log(path), "named twice, which would count each call twice"};
    }
    LogFile bytes{path, [&progress, &done, before = done](std::uint64_t offset) {
                    done = before + offset;
                    progress.show(done);
                  }};
    log.read(bytes, name_of_log(path), paths.size() > 1);
  }
  const std::string others = " and " + counted(std::ssize(paths) - 1, "more file");
  return std::move(log).finish(name_of_log(paths.at(0)) + (paths.size() > 1 ? others : ""));
}

}  // namespace sluice::pick
