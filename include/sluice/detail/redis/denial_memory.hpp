#pragma once

#include <algorithm>
#include <cstddef>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <sluice/costs.hpp>
#include <sluice/decision.hpp>
#include <sluice/detail/keys/key_hash.hpp>
#include <sluice/detail/redis/exchange.hpp>
#include <sluice/detail/saturate.hpp>
#include <sluice/units.hpp>

namespace sluice::detail {

/// The last denial of each key, until its `retry_after`. A key has one place, and takes it from any
/// other: forgetting only costs a round trip.
template <class A>
class DenialMemory {
 public:
  explicit DenialMemory(std::size_t places) : places_(places) {}

  [[nodiscard]] bool is_on() const noexcept { return !places_.empty(); }

  /// Only for the same cost and rule, since another's `retry_after` is not known.
  [[nodiscard]] std::optional<Decision> recall(const Question<A>& question, Duration now) {
    const std::lock_guard guard{mutex_};
    const std::optional<Denial>& denial = place_of(question.key);
    if (!denial || denial->key != question.key || denial->costs != question.costs ||
        !(denial->rule == question.rule)) {
      return std::nullopt;
    }
    const Duration age = saturating_subtract(now, denial->asked_at);
    if (age.count() < 0 || age >= denial->decision.retry_after) return std::nullopt;
    Decision decision = denial->decision;
    decision.retry_after -= age;
    decision.reset_after -= age;
    return decision;
  }

  /// `asked_at` is from before the round trip, so that no denial is kept too long.
  void note(const Question<A>& question, const Decision& decision, Duration asked_at) {
    if (!decision.can_retry()) return;
    Denial denial{std::string{question.key}, question.rule, question.costs, decision, asked_at};
    const std::lock_guard guard{mutex_};
    place_of(question.key) = std::move(denial);
  }

  void forget(std::string_view key) {
    if (!is_on()) return;
    const std::lock_guard guard{mutex_};
    place_of(key).reset();
  }

 private:
  struct Denial {
    std::string key;
    A rule;
    Costs<limit_count<A>> costs;
    Decision decision;
    Duration asked_at;
  };

  std::optional<Denial>& place_of(std::string_view key) {
    return places_[static_cast<std::size_t>(hasher_(key) % places_.size())];
  }

  KeyHasher<SeededHash> hasher_{{}};
  std::mutex mutex_;
  std::vector<std::optional<Denial>> places_;
};

}  // namespace sluice::detail
