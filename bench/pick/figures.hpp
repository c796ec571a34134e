#pragma once

#include <cstdint>
#include <vector>

#include "pick/traffic.hpp"

namespace sluice::pick {

/// Whether each of Traffic::events was admitted.
using Verdicts = std::vector<bool>;

/// Accuracy, judged against the true count: what the algorithm itself admitted for the key in the
/// last window.
struct Figures {
  std::int64_t admitted = 0;          ///< calls
  Cost worst_window = 0;              ///< the highest true count
  std::int64_t over_limit = 0;        ///< admissions that took the true count past the limit
  std::int64_t needless_denials = 0;  ///< denials that the true count had room for

  friend bool operator==(const Figures&, const Figures&) = default;
};

/// Uses no limiter, so that it can judge them all.
[[nodiscard]] Figures judge(const Traffic& traffic, const EventsByKey& groups,
                            const Verdicts& verdicts, Rate rate);

/// Whether the needless denials are at most 1% of the calls and a tenth of the denials. Under a
/// generous limit the first bound alone would let them outnumber the rightful ones.
[[nodiscard]] bool denies_few_needlessly(const Figures& figures, std::int64_t events);

}  // namespace sluice::pick
