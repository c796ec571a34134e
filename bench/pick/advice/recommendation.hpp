#pragma once

#include <array>
#include <string>
#include <string_view>

#include "pick/compare/comparison.hpp"

namespace sluice::pick {

/// What matters most to the user.
enum class Goal { balanced, never_exceed, least_memory, fastest, smoothest };

/// In the order of Goal.
inline constexpr std::array<std::string_view, 5> goal_names{"balanced", "never-exceed",
                                                            "least-memory", "fastest", "smoothest"};

struct Recommendation {
  std::string_view algorithm;
  LockKind lock = LockKind::mutex;
  std::string reason;
  std::string code;
  Goal goal = Goal::balanced;
  AlgorithmResult result{};  ///< the pick's figures, and whom it denies
};

/// The default algorithm, which is the comparison's first, unless another has a real advantage for
/// the goal on this traffic. The reason then names that advantage, with the figures of both.
[[nodiscard]] Recommendation recommend(const Comparison& comparison, Goal goal = Goal::balanced);

/// False where every algorithm has the same four figures of accuracy.
[[nodiscard]] bool algorithms_differ(const Comparison& comparison);

/// The worst window of each of the rule's rates.
[[nodiscard]] std::string worst_windows_text(const Figures& figures, std::string_view separator);

}  // namespace sluice::pick
