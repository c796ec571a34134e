#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "pick/traffic/calls_by_key.hpp"

namespace sluice::pick {

/// The smallest limit under which a sliding log denies nothing to a share of the clients.
struct SuggestedLimit {
  int clients_per_mille = 0;
  Cost limit = 0;
  std::int64_t clients_touched = 0;
  bool falls_short = false;  ///< no limit is high enough for that share, and this is the highest
};

struct Suggestions {
  Duration window{};
  std::int64_t calls = 0;
  std::int64_t clients = 0;
  std::array<SuggestedLimit, 3> limits{};  ///< for 99%, 99.9% and all of the clients
  /// Under 100 clients, 99% of them are all of them. This is then the smallest limit that 99% of
  /// the calls stay within, counting all that their key offered in the last window.
  std::optional<Cost> limit_for_most_calls{};

  /// Such as "5/min".
  [[nodiscard]] std::string text_of(Cost limit) const { return to_string(Rate{limit, window}); }
};

/// There is at least one call.
[[nodiscard]] Suggestions suggest_limits(Groups groups, Duration window);

/// The suggestion at which to compare the algorithms: the lowest, where they differ most.
[[nodiscard]] Rate rate_to_compare(const Suggestions& suggestions);

/// The least limit under which a sliding window is sure to admit all that a log admits in full
/// under this one. It is the same below 200, and at most about 1% more.
[[nodiscard]] Cost with_headroom(Cost limit);

/// Of suggestions with the same limit, only the one that promises most.
[[nodiscard]] std::vector<SuggestedLimit> distinct_limits(const Suggestions& suggestions);

/// Such as "5/min leaves 99% of the clients untouched (all but 3)".
[[nodiscard]] std::string promise_of(const SuggestedLimit& suggested,
                                     const Suggestions& suggestions);

/// What the suggestions mean, and which of them was compared.
[[nodiscard]] std::string explanation(const Suggestions& suggestions);

}  // namespace sluice::pick
