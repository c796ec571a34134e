#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "pick/traffic.hpp"

namespace sluice::pick {

/// The smallest limit under which a sliding log denies nothing to a share of the clients.
struct SuggestedLimit {
  int clients_per_mille = 0;
  Cost limit = 0;
  std::int64_t clients_touched = 0;
};

struct Suggestions {
  Duration window{};
  std::array<SuggestedLimit, 3> limits{};  ///< for 99%, 99.9% and all of the clients
  /// Under 100 clients, 99% of them are all of them. This is then the smallest limit that 99% of
  /// the calls stay within, counting all that their key offered in the last window.
  std::optional<Cost> limit_for_most_calls{};
};

/// The traffic has at least one event.
[[nodiscard]] Suggestions suggest_limits(const Traffic& traffic, Duration window);

/// The suggestion at which to compare the algorithms: the lowest, where they differ most.
[[nodiscard]] Rate rate_to_compare(const Suggestions& suggestions);

/// What the suggestions mean for so many keys, and which of them was compared.
[[nodiscard]] std::string explanation(const Suggestions& suggestions, std::int64_t keys);

/// The most that one key offered in any span of that length; past Rate::max_limit, one more than
/// it.
[[nodiscard]] Cost offered_peak(const Traffic& traffic, const EventsByKey::value_type& positions,
                                Duration span);

}  // namespace sluice::pick
