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

/// Of the algorithms that never passed the limit and needlessly denied at most 1% of the calls,
/// the one with the least state; on Atomic where that is clearly faster and not much larger.
[[nodiscard]] Recommendation recommend(const Comparison& comparison);

/// One C++ statement that declares such a limiter.
[[nodiscard]] std::string declaration(std::string_view algorithm, LockKind lock, const Rule& rule);

[[nodiscard]] std::string_view type_name(LockKind lock);

}  // namespace sluice::pick
