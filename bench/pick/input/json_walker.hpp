#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace sluice::pick {

struct JsonVisitor {
  /// Gets each value as text, with its dotted path. Numbers keep the digits that they had.
  /// `is_further` marks what lies past the first element of an array.
  std::function<void(const std::string& path, std::string_view value, bool is_further)> visit;

  /// Called before the line is walked a second time, so that nothing counts twice.
  std::function<void()> restart;
};

/// Walks one object. Servers copy a client's bytes into strings, so bytes that are no UTF-8 and
/// nginx's `\x22` are taken as the text `\xNN`. Throws BadValue, or Refusal for deep nesting.
void walk_json(std::string_view line, const JsonVisitor& visitor);

}  // namespace sluice::pick
