#pragma once

#include <sluice/base/needs_cpp20.hpp>

#include <string>

#include <sluice/policy/config.hpp>
#include <sluice/types/decision.hpp>
#include <sluice/types/units.hpp>

namespace sluice {

/// A limit that a request met, and what it said.
struct AppliedLimit {
  /// As the policy had it then. It is valid for as long as the `Admission` is.
  const PolicyLimit* limit = nullptr;
  /// The values of its `per`, joined by `|`. Past 64 bytes, a digest stands for the end.
  std::string key{};
  Cost cost = 0;
  /// This limit's own. It may have had room for a request that another denied, and a shadow limit
  /// may have had none for one that was admitted.
  Decision decision{};
  /// The rate of the `[[override]]` that its key has, or null.
  const AnyAlgorithm* own_rate = nullptr;
  /// The key before it was shortened. It is empty unless it was.
  std::string whole_key{};

  /// The rate that judged it, or null if the limit has none.
  [[nodiscard]] const AnyAlgorithm* rate() const noexcept {
    return own_rate == nullptr && limit->rate ? &*limit->rate : own_rate;
  }
};

}  // namespace sluice
