#pragma once

#include <cstdint>
#include <vector>

#include "pick/compare/rule.hpp"
#include "pick/traffic/calls_by_key.hpp"

namespace sluice::pick {

/// Whether each of Traffic::events was admitted.
using Verdicts = std::vector<bool>;

/// Accuracy, judged against the true count: what the algorithm itself admitted for the key in the
/// last window.
struct Figures {
  std::int64_t admitted = 0;                  ///< calls
  Cost worst_window = 0;                      ///< the highest true count
  std::int64_t over_limit = 0;                ///< admissions that took a true count past its limit
  std::int64_t needless_denials = 0;          ///< denials that every true count had room for
  std::vector<Cost> further_worst_windows{};  ///< for each of Rule::further_rates

  friend bool operator==(const Figures&, const Figures&) = default;
};

/// Adds the calls of these keys to `figures`. Uses no limiter, so that it can judge them all.
[[nodiscard]] Figures judge(Groups groups, const Verdicts& verdicts, const Rule& rule,
                            Figures figures = {});

/// Whether the needless denials are at most 1% of the calls and a tenth of the denials. Under a
/// generous limit the first bound alone would let them outnumber the rightful ones.
[[nodiscard]] bool denies_few_needlessly(const Figures& figures, std::int64_t events);

}  // namespace sluice::pick
