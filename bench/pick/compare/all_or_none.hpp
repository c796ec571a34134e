#pragma once

#include <algorithm>
#include <memory>
#include <type_traits>
#include <vector>

#include <sluice/base/compiler.hpp>
#include <sluice/rate_limiter.hpp>

#include "pick/compare/rule.hpp"

namespace sluice::pick {

/// A limiter for each of a rule's rates, which decide together as an AllOf does. The type of an
/// AllOf fixes how many limits it has, and here the user chooses that.
template <class Limiter>
class AllOrNone {
 public:
  /// The algorithms are all of the limiter's type. The arguments are those that follow it.
  template <class Algorithm, class... Arguments>
  AllOrNone(std::type_identity<Algorithm> /*type*/, const std::vector<AnyAlgorithm>& algorithms,
            const Arguments&... arguments) {
    for (const AnyAlgorithm& algorithm : algorithms) {
      algorithm.visit([&]<class Chosen>(const Chosen& chosen) {
        if constexpr (std::is_same_v<Chosen, Algorithm>) {
          limiters_.push_back(std::make_unique<Limiter>(chosen, arguments...));
        }
      });
    }
  }

  /// Takes a key, if the limiter does, and a cost. Of the decision, `retry_after` and `reset_after`
  /// are the longest of any limit.
  template <class... Arguments>
  Decision try_acquire(const Arguments&... call) {
    if (limiters_.size() == 1) return limiters_.front()->try_acquire(call...);
    return try_all(call...);
  }

  bool allow_n(Cost cost) {
    return limiters_.size() == 1 ? limiters_.front()->allow_n(cost) : try_all(cost).allowed;
  }

  void reset() {
    for (const auto& limiter : limiters_)
      limiter->reset();
  }

  [[nodiscard]] std::size_t size() const {
    std::size_t most = 0;
    for (const auto& limiter : limiters_)
      most = std::max(most, limiter->size());
    return most;
  }

  [[nodiscard]] std::size_t state_bytes() const {
    std::size_t bytes = 0;
    for (const auto& limiter : limiters_)
      bytes += limiter->state_bytes();
    return bytes;
  }

 private:
  /// Kept out of the replay's loops, which inline all else.
  template <class... Arguments>
  SLUICE_NOINLINE Decision try_all(const Arguments&... call) {
    Decision result{.allowed = true, .reason = Reason::admitted};
    for (const auto& limiter : limiters_) {
      const Decision decision = limiter->peek(call...);
      if (!decision && (result || decision.retry_after > result.retry_after)) result = decision;
    }
    if (!result) return result;
    for (const auto& limiter : limiters_) {
      result.reset_after = std::max(result.reset_after, limiter->try_acquire(call...).reset_after);
    }
    return result;
  }

  std::vector<std::unique_ptr<Limiter>> limiters_;
};

}  // namespace sluice::pick
