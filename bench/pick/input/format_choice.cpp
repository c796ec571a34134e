#include "pick/input/format_choice.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <stdexcept>
#include <utility>

#include "pick/input/addresses.hpp"
#include "pick/input/errors.hpp"
#include "pick/input/format_suggestion.hpp"
#include "pick/text/strings.hpp"

namespace sluice::pick {
namespace {

struct TitledFormat {
  std::string_view title;
  std::shared_ptr<const LineFormat> format;
};

/// The formats that --format leaves open.
struct FormatCandidates {
  std::vector<TitledFormat> described{};
  std::vector<const KnownFormat*> known_json{};
  std::vector<const FieldSyntax*> labelled{};
  bool any_json = false;
  bool w3c = false;
  bool delimited = false;
};

std::set<std::string_view> format_names_in(std::string_view list) {
  std::set<std::string_view> names;
  while (!list.empty()) {
    const std::string_view name = list.substr(0, list.find(' '));
    names.insert(name);
    list = trimmed(list.substr(name.size()));
  }
  return names;
}

std::string all_format_names() {
  std::set<std::string_view> names;
  for (const std::string_view list :
       {w3c_names, json_names, ltsv_names, logfmt_names, delimited_names})
    names.merge(format_names_in(list));
  for (const KnownFormat& known : known_formats)
    names.merge(format_names_in(known.names));
  return fmt::format("{}", fmt::join(names, ", "));
}

LineFormat line_format_of(const KnownFormat& known) {
  const auto pieces_of = [&known](std::string_view text) {
    return known.notation == Notation::w3c ? w3c_pieces(text, '\t') : nginx_pieces(text);
  };
  LineRules rules;
  if (!known.optional_end.empty()) rules.required = pieces_of(known.description).size() - 1;
  return LineFormat{pieces_of(std::string{known.description}.append(known.optional_end)), rules};
}

/// Null for JSON. Each is compiled once, since a log may have thousands of files.
const std::shared_ptr<const LineFormat>& compiled_format(std::size_t position) {
  static const auto all = [] {
    std::vector<std::shared_ptr<const LineFormat>> formats;
    for (const KnownFormat& known : known_formats) {
      formats.push_back(known.notation == Notation::json
                            ? nullptr
                            : std::make_shared<LineFormat>(line_format_of(known)));
    }
    return formats;
  }();
  return all[position];
}

FormatCandidates candidates_for(const std::string& format) {
  constexpr std::size_t longest_description = 4000;
  if (format.size() > longest_description) {
    throw std::invalid_argument{"--format: the text is over 4,000 bytes long"};
  }
  if (const FormatPieces pieces = directive_pieces(format); !pieces.empty()) {
    return {.described = {{"--format log", std::make_shared<LineFormat>(pieces)}}};
  }
  const auto is_among = [&format](std::string_view list) {
    const auto is_it = [&](std::string_view name) { return equal_ignoring_case(name, format); };
    return format.empty() || std::ranges::any_of(format_names_in(list), is_it);
  };
  FormatCandidates open{.any_json = is_among(json_names),
                        .w3c = is_among(w3c_names),
                        .delimited = is_among(delimited_names)};
  for (std::size_t position = 0; position < known_formats.size(); ++position) {
    const KnownFormat& known = known_formats[position];
    if (const std::shared_ptr<const LineFormat>& compiled = compiled_format(position)) {
      if (is_among(known.names)) open.described.push_back({known.title, compiled});
    } else if (open.any_json || is_among(known.names)) {
      open.known_json.push_back(&known);
    }
  }
  for (const FieldSyntax& syntax : labelled_syntaxes) {
    if (is_among(syntax.names)) open.labelled.push_back(&syntax);
  }
  if (open.described.empty() && open.known_json.empty() && open.labelled.empty() && !open.w3c &&
      !open.delimited) {
    throw std::invalid_argument{"--format: " + excerpt(format) +
                                " is no nginx log_format or Apache LogFormat, nor one of " +
                                all_format_names()};
  }
  return open;
}

std::vector<Line> unwrapped(const std::vector<Line>& preview, const KnownWrapper* wrapper) {
  if (wrapper == nullptr) return preview;
  std::vector<Line> messages;
  Unwrapper unwrapper{*wrapper};
  for (const Line& line : preview) {
    const std::string_view message = unwrapper.unwrap(line.text).value_or("");
    if (!trimmed(message).empty()) messages.push_back({line.number, std::string{message}});
  }
  return messages;
}

/// How well one way to read the log fits its first lines.
struct FormatFit {
  const KnownWrapper* wrapper = nullptr;
  const TitledFormat* described = nullptr;
  const FieldSyntax* labelled = nullptr;  // with neither, it is JSON
  std::ptrdiff_t score = 0;
  std::size_t first_line = 0;
};

constexpr std::ptrdiff_t score_of_call = 10'000;

/// A short description fits many lines by chance, so an address in its place counts double, and a
/// time that is none counts for nothing.
std::ptrdiff_t score_of_cells(const LineFormat& format, const RowCells& cells, bool is_wrapped) {
  const std::vector<std::string>& names = format.names();
  std::ptrdiff_t score = score_of_call;
  for (std::size_t index = 0; index < names.size(); ++index) {
    const std::string_view cell = cells[index];
    if (is_wrapped && names[index] == "time" && names.front() != "date" && !is_number(cell) &&
        !looks_like_date(cell)) {
      return 0;
    }
    if (names[index].starts_with("remote_") && is_address(last_hop(cell)))
      score = 2 * score_of_call;
  }
  return score;
}

/// JSON counts for less than a line that fits a description. With a message it may be a notice
/// between the calls, and Docker's is only a wrapper.
std::ptrdiff_t score_of_json(std::string_view line) {
  if (!looks_like_json(line)) return 0;
  const auto has = [line](std::string_view name) { return line.find(name) != std::string::npos; };
  if (has("{\"log\":") || (has("\"log\":") && has("\"stream\":"))) return 1;
  return has("\"msg\":") || has("\"message\":") ? 2 : score_of_call - 1;
}

FormatFit fit_of(const std::vector<Line>& lines, const KnownWrapper* wrapper,
                 const TitledFormat* described) {
  FormatFit fit{.wrapper = wrapper, .described = described};
  RowCells cells;
  for (const Line& line : lines) {
    if (fit.score == 0) fit.first_line = line.number;
    if (described == nullptr) {
      const std::ptrdiff_t score = score_of_json(line.text);
      // However many lines Docker wrapped, any call that is found inside them counts for more.
      fit.score = score == 1 ? std::max(fit.score, score) : fit.score + score;
    } else if (described->format->split(line.text, cells)) {
      fit.score += score_of_cells(*described->format, cells, wrapper != nullptr);
    }
  }
  return fit;
}

/// Scored as JSON is. Where few lines fit, they are another log's notices or a table's title.
FormatFit labelled_fit(const std::vector<Line>& lines, const KnownWrapper* wrapper,
                       const FieldSyntax& syntax) {
  FormatFit fit{.wrapper = wrapper, .labelled = &syntax};
  std::size_t fitting = 0;
  for (const Line& line : lines) {
    if (!syntax.fits(line.text)) continue;
    if (fitting++ == 0) fit.first_line = line.number;
    fit.score += line.text.find("msg=") == std::string::npos ? score_of_call - 1 : 2;
  }
  return fitting * 2 >= lines.size() ? fit : FormatFit{};
}

FormatFit best_fit(const std::vector<Line>& preview, const FormatCandidates& open) {
  FormatFit best;
  const auto try_within = [&](const KnownWrapper* wrapper) {
    const std::vector<Line> lines = unwrapped(preview, wrapper);
    const auto consider = [&](const TitledFormat* described) {
      const FormatFit fit = fit_of(lines, wrapper, described);
      if (fit.score > best.score) best = fit;
    };
    for (const TitledFormat& described : open.described)
      consider(&described);
    if (!open.known_json.empty()) consider(nullptr);
    for (const FieldSyntax* const syntax : open.labelled) {
      const FormatFit fit = labelled_fit(lines, wrapper, *syntax);
      if (fit.score > best.score) best = fit;
    }
  };
  // A wrapper wins a tie, since its words could also pass for the first fields of a call.
  for (const KnownWrapper& wrapper : known_wrappers)
    try_within(&wrapper);
  try_within(nullptr);
  return best;
}

[[noreturn]] void refuse_layout(const std::string& file, const std::vector<Line>& preview,
                                const std::string& format, const FormatCandidates& open) {
  const auto call = std::ranges::find_if(preview, tells_of_request);
  const Line& line = call == preview.end() ? preview.front() : *call;
  if (format.empty()) {
    std::string cause = "the layout of " + excerpt(line.text) + " is unknown; ";
    if (const std::optional<std::string> suggestion = suggest_format(line.text)) {
      cause += "this line fits --format '" + *suggestion + "'. If that is wrong, ";
    }
    cause +=
        "give the server's nginx log_format or Apache LogFormat with --format, or add a header to "
        "a table. ";
    throw InputError{file, line.number,
                     cause + (has_several_lines_a_request(preview)
                                  ? std::string{several_lines_advice}
                                  : "Known without a flag: " + all_format_names())};
  }
  throw InputError{
      file, line.number,
      "no line fits --format " + excerpt(format) + ": " +
          (open.described.empty() ? "found " + excerpt(line.text)
                                  : open.described.front().format->mismatch(line.text))};
}

}  // namespace

void check_format(const std::string& format) {
  candidates_for(format);
}

std::unique_ptr<RowReader> reader_for(LineReader& lines, const std::string& format,
                                      const FieldNames& names) {
  constexpr std::size_t lines_surveyed = 1000;
  const FormatCandidates open = candidates_for(format);
  const std::vector<Line> preview = lines.preview(lines_surveyed);
  if (preview.empty()) throw InputError{lines.file(), "the file is empty"};
  FormatFit fit;
  try {
    fit = best_fit(preview, open);
    if (fit.score == 0) require_text(preview.front().text);
  } catch (const std::runtime_error& cause) {
    throw InputError{lines.file(), preview.front().number, cause.what()};
  }

  // A header above the first line that fits has the last word.
  for (const Line& line : preview) {
    if (fit.score > 0 && line.number >= fit.first_line) break;
    if (open.w3c && line.text.starts_with(w3c_header)) return w3c_reader({lines, nullptr}, preview);
    if (open.delimited && looks_like_header(line.text, names)) {
      return delimited_reader(lines, preview, names);
    }
  }
  if (fit.described != nullptr) {
    return line_format_reader({lines, fit.wrapper}, unwrapped(preview, fit.wrapper),
                              *fit.described->format, fit.described->title);
  }
  if (fit.labelled != nullptr) {
    return named_fields_reader({lines, fit.wrapper}, unwrapped(preview, fit.wrapper), *fit.labelled,
                               {});
  }
  if (fit.score > 0) {
    return named_fields_reader({lines, fit.wrapper}, unwrapped(preview, fit.wrapper), json_syntax,
                               open.known_json);
  }
  // What is left may be a table whose time has an unusual name.
  if (!open.delimited || (format.empty() && holds_request(preview.front().text))) {
    refuse_layout(lines.file(), preview, format, open);
  }
  std::unique_ptr<RowReader> table = delimited_reader(lines, preview, names);
  const std::vector<Column>& columns = table->layout().columns;
  const auto is_value = [](const Column& column) {
    return looks_like_date(column.name) || is_address(column.name);
  };
  const bool has_dates =
      looks_like_date(columns.front().sample) || is_one_of(columns.front().name, {"date"});
  const bool is_no_table = (columns.size() == 1 && !has_dates) ||
                           std::ranges::any_of(columns, is_value) ||
                           (!table->layout().title.empty() && has_several_lines_a_request(preview));
  if (format.empty() && is_no_table) {
    refuse_layout(lines.file(), preview, format, open);
  }
  return table;
}

}  // namespace sluice::pick
