#include "pick/input/read_traffic.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <deque>
#include <filesystem>
#include <optional>
#include <set>
#include <stdexcept>
#include <system_error>
#include <utility>

#include "pick/input/errors.hpp"
#include "pick/input/format_choice.hpp"
#include "pick/input/key_maker.hpp"
#include "pick/input/log_file.hpp"
#include "pick/input/progress.hpp"
#include "pick/input/row_filter.hpp"
#include "pick/input/stray_times.hpp"
#include "pick/text/strings.hpp"

namespace sluice::pick {
namespace {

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

std::string_view needed_cell(const RowCells& cells, std::size_t column, const Layout& layout) {
  if (cells[column].data() != nullptr) return cells[column];
  throw BadValue{"the field " + excerpt(layout.columns[column].name) + " is missing"};
}

/// Such a line can be read though it was cut: 192.0.2.1 may be the start of 192.0.2.17.
bool ends_in_used_value(std::string_view line, const RowCells& cells, const Fields& fields) {
  std::vector<std::size_t> used = fields.needed();
  used.insert(used.end(), fields.further.begin(), fields.further.end());
  if (fields.forwarded) used.push_back(*fields.forwarded);
  return std::ranges::any_of(used, [&](std::size_t column) {
    const std::string_view cell = cells[column];
    if (cell.empty()) return cell.data() == line.data() + line.size();
    return cell != "-" && trimmed(line).ends_with(cell);
  });
}

/// It reads a row to find out. Names that start with a digit are the values of a row.
bool is_header_alone(RowReader& reader) {
  const Layout& layout = reader.layout();
  const auto is_value = [](const Column& column) { return all_digits(column.name.substr(0, 1)); };
  if (!layout.is_table || std::ranges::any_of(layout.columns, is_value)) return false;
  try {
    RowCells cells;
    return !reader.next(cells);
  } catch (const std::runtime_error&) {
    return false;
  }
}

std::string describe_key(const Fields& fields, const ClientOptions& clients) {
  std::string text;
  for (const KeyPart& part : fields.key) {
    text += (text.empty() ? "" : " and ") + excerpt(part.name);
    if (part.kind != KeyPart::Kind::client) continue;
    text += fmt::format(" ({}less any port, IPv6 by /{})",
                        clients.trusted_proxies.empty() ? "" : "behind trusted proxies, ",
                        clients.ipv6_prefix);
  }
  return text.empty() ? "none" : text;
}

/// Gathers the files of one log. Each has its own format and header.
class LogReader {
 public:
  explicit LogReader(const ReadOptions& options)
      : options_{&options},
        times_{options.times},
        keys_{options.clients},
        filter_{options.only, options.skip, options.clients} {}

  /// Among several files, one with no rows is no fault: rotation leaves them.
  void read(std::streambuf& bytes, const std::string& name, bool may_be_empty) {
    const std::string& file = files_.emplace_back(name);
    LineReader lines{bytes, file};
    if (may_be_empty && lines.preview(1).empty()) {
      warnings_.push_back(printable(file) + " is empty");
      return;
    }
    const std::unique_ptr<RowReader> reader = reader_for(lines, options_->format, options_->fields);
    const Layout& layout = reader->layout();
    const std::int64_t rows_before = rows();
    try {
      if (const std::optional<Fields> fields = select_fields(*reader)) {
        read_rows(lines, *reader, *fields);
      }
    } catch (const Refusal& cause) {
      throw InputError{file, std::max(reader->line(), layout.line), cause.what()};
    }
    count(reader->notices());
    if (rows() == rows_before) {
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
    if (events_ == 0) throw InputError{source, why_no_call()};
    std::string reading = fmt::format("{}", fmt::join(readings_, " | "));
    if (!options_->only.empty() || !options_->skip.empty()) {
      reading += "; " + counted(left_out_, "call") + " left out by --only or --skip";
    }
    if (skipped_ > 0) {
      warnings_.push_back("skipped " + counted(skipped_, "unreadable row") +
                          "; the first: " + first_skipped_);
    }
    if (notices_ > 0) {
      warnings_.push_back("skipped " + counted(notices_, "notice") +
                          " of the server's; the first: " + first_notice_);
    }
    Traffic traffic = std::move(builder_).finish(printable(source), std::move(reading));
    traffic.warnings = keys_.warnings(traffic);
    for (const std::vector<std::string>& more : {strays_.warnings(traffic.events), warnings_})
      traffic.warnings.insert(traffic.warnings.end(), more.begin(), more.end());
    traffic.skipped_rows = skipped_;
    traffic.notices = notices_;
    traffic.key_attributes = std::move(key_attributes_);
    return traffic;
  }

 private:
  [[nodiscard]] std::int64_t rows() const {
    return events_ + skipped_ + left_out_ + notices_ + cut_lines_;
  }

  [[nodiscard]] std::string why_no_call() const {
    if (left_out_ > 0) return "--only and --skip leave none of its " + counted(left_out_, "call");
    if (skipped_ > 0) return "no row can be read; the first: " + first_skipped_;
    if (notices_ > 0) return "there are notices but no call; the first: " + first_notice_;
    return "there is no row";
  }

  /// None for a header alone: a field may be known only by its values.
  std::optional<Fields> select_fields(RowReader& reader) {
    try {
      Fields fields = choose_fields(reader.layout(), options_->fields, options_->clients);
      const std::string& header = options_->clients.client_field;
      if (!fields.forwarded && !equal_ignoring_case(header, ClientOptions{}.client_field)) {
        warnings_.push_back(printable(files_.back()) + " lacks the field " + excerpt(header) +
                            ", so a trusted proxy counts as one client");
      }
      key_attributes_.clear();
      for (const KeyPart& part : fields.key)
        key_attributes_.push_back(part.attribute);
      filter_.bind(reader.layout(), fields);
      sources_.clear();
      for (const std::string& name : options_->attributes) {
        const std::optional<Source> source = find_source(reader.layout(), name);
        if (!source) continue;
        sources_.emplace_back(builder_.attribute_named(name), *source);
        fields.further.push_back(source->column);
      }
      reader.select(fields);
      return fields;
    } catch (const Refusal& cause) {
      if (is_header_alone(reader)) return std::nullopt;
      throw InputError{files_.back(), reader.layout().line, cause.what()};
    }
  }

  void read_rows(const LineReader& lines, RowReader& reader, const Fields& fields) {
    times_.set_unit(options_->times.unit ? options_->times.unit : fields.time_unit);
    const Layout& layout = reader.layout();
    const std::int64_t events_before = events_;
    RowCells cells;
    // With no call before it, an unreadable line is more likely in another format than cut.
    const auto may_be_cut = [&] {
      return lines.is_unended() && reader.line() == lines.number() && events_ + left_out_ > 0;
    };
    while (true) {
      try {
        if (!reader.next(cells)) break;
        if (may_be_cut() && !layout.is_table && ends_in_used_value(lines.text(), cells, fields)) {
          leave_out_last(reader.line());
        } else {
          add(cells, fields, layout, reader.line());
        }
      } catch (const CutLine&) {
        leave_out_last(reader.line());
      } catch (const BadValue& cause) {
        if (may_be_cut()) {
          leave_out_last(reader.line());
        } else {
          skip(reader.line(), cause.what());
        }
      } catch (const Refusal&) {
        if (!may_be_cut()) throw;
        leave_out_last(reader.line());
      }
    }
    const auto name = [&](std::size_t column) { return excerpt(layout.columns[column].name); };
    const std::string reading = fmt::format(
        "{}; time: {}{} ({}); key: {}; cost: {}", layout.format,
        fields.date ? name(*fields.date) + " and " : "", name(fields.time), times_.form(),
        describe_key(fields, options_->clients), fields.cost ? name(*fields.cost) : "1 a call");
    if (events_ > events_before && std::ranges::find(readings_, reading) == readings_.end()) {
      readings_.push_back(reading);
    }
  }

  void add(const RowCells& cells, const Fields& fields, const Layout& layout, std::size_t line) {
    if (!filter_.keeps(cells)) {
      ++left_out_;
      return;
    }
    std::string_view when = needed_cell(cells, fields.time, layout);
    if (fields.date) {
      when =
          date_and_time_.assign(needed_cell(cells, *fields.date, layout)).append(" ").append(when);
    }
    const Duration time = times_.parse(when);
    const Cost cost = fields.cost ? parse_cost(needed_cell(cells, *fields.cost, layout)) : 1;
    builder_.add(time, keys_.key_of(cells, fields), cost);
    for (const auto& [attribute, source] : sources_) {
      const std::string_view value = source.value_in(cells);
      if (!value.empty()) builder_.set_attribute(attribute, value);
    }
    strays_.note(time, files_.back(), line);
    ++events_;
  }

  void leave_out_last(std::size_t line) {
    ++cut_lines_;
    warnings_.emplace_back(InputError{files_.back(), line,
                                      "left out the last line, which seems cut short, as in a log "
                                      "that is still being written"}
                               .what());
  }

  void skip(std::size_t line, const std::string& cause) {
    if (!options_->skip_bad_rows) {
      throw InputError{files_.back(), line,
                       cause + " (--skip-bad-rows skips and counts such rows)"};
    }
    if (skipped_++ == 0) first_skipped_ = InputError{files_.back(), line, cause}.what();
  }

  void count(const Notices& notices) {
    if (notices_ == 0 && notices.count > 0) {
      first_notice_ =
          InputError{files_.back(), notices.first.number, excerpt(notices.first.text)}.what();
    }
    notices_ += notices.count;
  }

  const ReadOptions* options_;
  TimeParser times_;
  KeyMaker keys_;
  RowFilter filter_;
  StrayTimes strays_;
  TrafficBuilder builder_;
  std::deque<std::string> files_;  // whose names stay in place, for `strays_`
  std::vector<std::pair<std::size_t, Source>> sources_;
  std::vector<std::string> key_attributes_;
  std::string date_and_time_;
  std::vector<std::string> readings_;
  std::vector<std::string> warnings_;
  std::int64_t events_ = 0;
  std::int64_t left_out_ = 0;
  std::int64_t cut_lines_ = 0;
  std::int64_t skipped_ = 0;
  std::string first_skipped_;
  std::int64_t notices_ = 0;
  std::string first_notice_;
};

/// Before any file is opened, and in words that name the flag.
void check_flags(const ReadOptions& options) {
  check_format(options.format);
  const auto check = [](std::string_view flag, const ClientOptions& clients) {
    try {
      static_cast<void>(ClientFinder{clients});
    } catch (const std::invalid_argument& cause) {
      throw std::invalid_argument{fmt::format("{}: {}", flag, cause_of(cause))};
    }
  };
  check("--trusted-proxy", {.trusted_proxies = options.clients.trusted_proxies});
  check("--ipv6-prefix", {.ipv6_prefix = options.clients.ipv6_prefix});
  check("--client-field", {.client_field = options.clients.client_field});
}

/// In any spelling, and through a symbolic link.
void refuse_repeated(const std::vector<std::string>& paths) {
  std::set<std::filesystem::path> seen;
  for (const std::string& path : paths) {
    std::error_code unresolved;  // as a pipe is
    const std::filesystem::path resolved = std::filesystem::canonical(path, unresolved);
    if (!seen.insert(unresolved ? std::filesystem::path{path} : resolved).second) {
      throw InputError{name_of_log(path), "named twice, which would count each call twice"};
    }
  }
}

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
  check_flags(options);
  LogReader log{options};
  log.read(bytes, file, false);
  return std::move(log).finish(file);
}

Traffic read_traffic_files(const std::vector<std::string>& paths, const ReadOptions& options,
                           std::ostream* terminal) {
  check_flags(options);
  refuse_repeated(paths);
  LogReader log{options};
  Progress progress{terminal, "reading", bytes_on_disk(paths)};
  std::uint64_t done = 0;
  for (const std::string& path : paths) {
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
