#include "pick/text/page_layout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>
#include <utility>

namespace sluice::pick {
namespace {

constexpr std::size_t label_width = 9;

std::vector<std::string> aligned_lines(const std::vector<Cells>& rows) {
  const std::size_t column_count = rows.front().size();
  std::vector<std::size_t> widths(column_count);
  for (const Cells& row : rows) {
    for (std::size_t column = 0; column < column_count; ++column) {
      widths.at(column) = std::max(widths.at(column), row.at(column).size());
    }
  }
  std::vector<std::string> lines;
  for (const Cells& row : rows) {
    std::string line = fmt::format("{:<{}}", row.front(), widths.front());
    for (std::size_t column = 1; column < column_count; ++column) {
      line += fmt::format("  {:>{}}", row.at(column), widths.at(column));
    }
    lines.push_back(line);
  }
  return lines;
}

}  // namespace

std::string wrapped(const std::string& text, std::string_view first_lead,
                    std::string_view further_lead) {
  std::string page;
  std::string line{first_lead};
  std::istringstream words{text};
  for (std::string word; words >> word;) {
    if (line.size() > further_lead.size() && line.size() + 1 + word.size() > page_width) {
      page += line + "\n";
      line = further_lead;
    }
    line += " " + word;
  }
  return page + line + "\n";
}

std::string paragraph(std::string_view label, const std::string& text) {
  return wrapped(text, fmt::format("{:<{}}", label, label_width), std::string(label_width, ' '));
}

std::string aligned(const std::vector<Cells>& rows) {
  std::string page;
  for (const std::string& line : aligned_lines(rows))
    page += line + "\n";
  return page;
}

std::string listing(std::vector<Cells> rows) {
  Cells texts;
  for (Cells& row : rows) {
    texts.push_back(row.back().empty() ? "" : "  " + row.back());
    row.pop_back();
    // An empty first column brings its own two spaces.
    row.front().insert(0, row.front().empty() ? label_width - 1 : label_width + 1, ' ');
  }
  const std::vector<std::string> lines = aligned_lines(rows);
  std::string page;
  for (std::size_t index = 0; index < lines.size(); ++index)
    page += lines[index] + texts[index] + "\n";
  return page;
}

}  // namespace sluice::pick
