#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "pick/compare/rule.hpp"

namespace sluice::pick {

/// One C++ statement that declares a RateLimiter for the rule.
[[nodiscard]] std::string declaration(std::string_view algorithm, LockKind lock, const Rule& rule);

/// The same for a KeyedLimiter, with room for twice that peak where the default has less.
[[nodiscard]] std::string keyed_declaration(std::string_view algorithm, const Rule& rule,
                                            std::int64_t peak_live_keys);

/// Such a statement, with each algorithm on a line of its own unless it all fits on one.
[[nodiscard]] std::string on_several_lines(std::string code);

[[nodiscard]] std::string_view type_name(LockKind lock);

}  // namespace sluice::pick
