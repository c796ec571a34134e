#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "pick/comparison.hpp"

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
  std::int64_t buckets = default_buckets;  ///< not the rule's where the tuned ring is the pick
  std::string buckets_advice{};            ///< how many buckets are enough, in words
  AlgorithmResult result{};                ///< the pick's figures, and whom it denies
};

/// The algorithm and lock whose figures serve the goal best. The balanced pick has the least state
/// of those that never passed the limit and had few needless denials.
[[nodiscard]] Recommendation recommend(const Comparison& comparison, Goal goal = Goal::balanced);

/// False where every algorithm has the same four figures of accuracy.
[[nodiscard]] bool algorithms_differ(const Comparison& comparison);

/// The worst window of each of the rule's rates.
[[nodiscard]] std::string worst_windows_text(const Figures& figures, std::string_view separator);

/// One C++ statement that declares such a limiter.
[[nodiscard]] std::string declaration(std::string_view algorithm, LockKind lock, const Rule& rule);

/// The same for a KeyedLimiter, with room for twice that peak where the default has less.
[[nodiscard]] std::string keyed_declaration(std::string_view algorithm, const Rule& rule,
                                            std::int64_t peak_live_keys);

/// Such a statement, with each algorithm on a line of its own.
[[nodiscard]] std::string on_several_lines(std::string code);

[[nodiscard]] std::string_view type_name(LockKind lock);

}  // namespace sluice::pick
