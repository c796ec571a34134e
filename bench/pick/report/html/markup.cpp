#include "pick/report/html/markup.hpp"

#include <fmt/core.h>

namespace sluice::pick::html {
namespace {

constexpr std::string_view style = R"(
body { max-width: 60rem; margin: 0 auto; padding: 1rem 1rem 3rem; background: #fff; color: #1f2328;
  font: 1rem/1.5 system-ui, sans-serif; overflow-wrap: anywhere }
h1 { font-size: 1.7rem; line-height: 1.2 }
h2 { font-size: 1.25rem; margin: 2.5rem 0 0 }
pre { padding: 1rem; background: #f3f5f7; border-radius: 6px; overflow-x: auto }
aside { margin: 1rem 0; padding: .5rem 1rem; background: #fff6e0; border-left: 4px solid #e69f00 }
figure { display: grid; gap: 1rem; margin: 0;
  grid-template-columns: repeat(auto-fill, minmax(min(100%, 21rem), 1fr)) }
svg { width: 100%; max-width: 30rem }
.table { margin: 1rem 0; overflow-x: auto; font-size: .9rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; overflow-wrap: normal }
th, td { padding: .3rem .6rem; border-bottom: 1px solid #d8dee4; text-align: right }
th { vertical-align: bottom }
td + td { white-space: nowrap }
tr > :first-child { min-width: 9.5rem; padding-left: 0; text-align: left; overflow-wrap: anywhere }
)";

}  // namespace

std::string escaped(std::string_view text) {
  std::string markup;
  for (const char character : text) {
    if (std::string_view{"&<>\"'"}.find(character) == std::string_view::npos) {
      markup += character;
    } else {
      markup += fmt::format("&#{};", int{character});
    }
  }
  return markup;
}

std::string element(std::string_view tag, std::string_view text) {
  return fmt::format("<{0}>{1}</{0}>", tag, escaped(text));
}

std::string table(const std::vector<Row>& rows) {
  std::string markup = "<div class='table' tabindex='0'><table>\n";
  for (const Row& row : rows) {
    markup += "<tr>";
    for (const std::string& cell : row) {
      markup += element(&row == &rows.front() ? "th" : "td", cell);
    }
    markup += "</tr>\n";
  }
  return markup + "</table></div>\n";
}

std::string document(std::string_view title, std::string_view body) {
  return fmt::format(R"({}
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
{}
<style>{}</style>
</head>
<body>
{}</body>
</html>
)",
                     doctype, element("title", title), style, body);
}

}  // namespace sluice::pick::html
