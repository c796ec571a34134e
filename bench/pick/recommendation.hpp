#pragma once

#include <string>
#include <string_view>

#include "pick/comparison.hpp"

namespace sluice::pick {

struct Recommendation {
  std::string_view algorithm;
  LockKind lock = LockKind::mutex;
  std::string reason;
  std::string code;
};

/// Of the algorithms that never passed the limit and needlessly denied at most 1% of the calls,
/// the one with the least state; on Atomic where that is clearly faster and not much larger.
[[nodiscard]] Recommendation recommend(const Comparison& comparison);

/// One C++ statement that declares such a limiter.
[[nodiscard]] std::string declaration(std::string_view algorithm, LockKind lock, const Rule& rule);

[[nodiscard]] std::string_view type_name(LockKind lock);

}  // namespace sluice::pick
