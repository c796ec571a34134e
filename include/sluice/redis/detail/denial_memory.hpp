#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <sluice/costs.hpp>
#include <sluice/decision.hpp>
#include <sluice/detail/base/saturate.hpp>
#include <sluice/detail/store/table/key_hash.hpp>
#include <sluice/redis/detail/exchange.hpp>
#include <sluice/units.hpp>

namespace sluice::detail {

/// What the memory knew of a question before its round trip.
struct Recollection {
  std::optional<Decision> denial;
  Duration asked_at{};
  std::uint64_t changes = 0;
};

/// The last denial of each key, until its `retry_after`. A key has one place, and takes it from any
/// other: forgetting only costs a round trip. With no places it does nothing.
template <class A>
class DenialMemory {
 public:
  DenialMemory(std::size_t places, std::function<Duration()> now)
      : now_{std::move(now)}, places_(places) {}

  /// Only for the same cost and rule, since another's `retry_after` is not known.
  [[nodiscard]] Recollection recall(const Question<A>& question) {
    if (places_.empty()) return {};
    const Duration now =
        now_ ? now_() : to_duration(std::chrono::steady_clock::now().time_since_epoch());
    const std::lock_guard guard{mutex_};
    const auto& [denial, changes] = place_of(question.key);
    Recollection result{std::nullopt, now, changes};
    if (!denial || denial->key != question.key || denial->costs != question.costs ||
        !(denial->rule == question.rule)) {
      return result;
    }
    const Duration age = saturating_subtract(now, denial->asked_at);
    if (age.count() < 0 || age >= denial->decision.retry_after) return result;
    result.denial = denial->decision;
    result.denial->retry_after -= age;
    result.denial->reset_after -= age;
    return result;
  }

  /// A denial is timed from before its round trip, so that it is not kept too long. One that a
  /// refund or a reset may have overtaken on its way back is not kept at all.
  void note(const Question<A>& question, const Decision& decision, const Recollection& before) {
    if (places_.empty() || !question.needs_quota()) return;
    const std::lock_guard guard{mutex_};
    Place& place = place_of(question.key);
    if (decision.allowed || place.changes != before.changes) return place.drop(question.key);
    place.denial =
        Denial{std::string{question.key}, question.rule, question.costs, decision, before.asked_at};
  }

  /// For after a change to the key.
  void forget(std::string_view key) {
    if (places_.empty()) return;
    const std::lock_guard guard{mutex_};
    Place& place = place_of(key);
    place.drop(key);
    ++place.changes;
  }

 private:
  struct Denial {
    std::string key;
    A rule;
    Costs<limit_count<A>> costs{};
    Decision decision;
    Duration asked_at;
  };

  struct Place {
    std::optional<Denial> denial;
    std::uint64_t changes = 0;

    void drop(std::string_view key) noexcept {
      if (denial && denial->key == key) denial.reset();
    }
  };

  Place& place_of(std::string_view key) {
    return places_[static_cast<std::size_t>(hasher_(key) % places_.size())];
  }

  std::function<Duration()> now_;
  KeyHasher<SeededHash> hasher_{{}};
  std::mutex mutex_;
  std::vector<Place> places_;
};

}  // namespace sluice::detail
