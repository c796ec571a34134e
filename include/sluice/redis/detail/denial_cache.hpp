#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <sluice/costs.hpp>
#include <sluice/decision.hpp>
#include <sluice/detail/base/saturate.hpp>
#include <sluice/detail/operation/operations.hpp>
#include <sluice/detail/store/table/key_hash.hpp>
#include <sluice/redis/detail/local_clock.hpp>
#include <sluice/redis/detail/script_request.hpp>
#include <sluice/units.hpp>

namespace sluice::detail {

/// The last denial of each key, until its `retry_after`. It is direct-mapped: a key takes its slot
/// from any other, since forgetting only costs a round trip. With no slots it does nothing.
template <class A>
class DenialCache {
  using Request = ScriptRequest<A>;
  using Denial = Summary<limit_count<A>>;

 public:
  /// What the cache knew of a request before its round trip.
  struct Lookup {
    std::optional<Denial> denial;
    Duration time{};
    std::uint64_t slot_version = 0;
  };

  DenialCache(std::size_t slots, LocalClock clock) : clock_{std::move(clock)}, slots_(slots) {}

  /// It finds a denial only of the same cost and rule, since another's `retry_after` is not known.
  [[nodiscard]] Lookup look_up(const Request& request) {
    if (!is_cached(request)) return {};
    const Duration now = clock_.now();
    const std::lock_guard guard{mutex_};
    const auto& [entry, version] = slot_of(request.key);
    Lookup result{std::nullopt, now, version};
    if (!entry || entry->key != request.key || entry->costs != request.costs ||
        !(entry->rule == request.rule)) {
      return result;
    }
    const Duration age = saturating_subtract(now, entry->time);
    if (age.count() >= 0 && age < retry_after(entry->denial)) {
      result.denial = aged(entry->denial, age);
    }
    return result;
  }

  /// A denial is timed from before its round trip, so that it is not kept too long. One that a
  /// refund or a reset may have overtaken on its way back is not kept at all.
  void store(const Request& request, const Denial& reply, const Lookup& before) {
    if (!is_cached(request)) return;
    const std::lock_guard guard{mutex_};
    Slot& slot = slot_of(request.key);
    if (retry_after(reply).count() == 0 || slot.version != before.slot_version) {
      return slot.drop(request.key);
    }
    slot.entry = Entry{std::string{request.key}, request.rule, request.costs, reply, before.time};
  }

  /// For after a change to the key.
  void forget(std::string_view key) {
    if (slots_.empty()) return;
    const std::lock_guard guard{mutex_};
    Slot& slot = slot_of(key);
    slot.drop(key);
    ++slot.version;
  }

 private:
  struct Entry {
    std::string key;
    A rule;
    Costs<limit_count<A>> costs{};
    Denial denial;
    Duration time;
  };

  struct Slot {
    std::optional<Entry> entry;
    std::uint64_t version = 0;

    void drop(std::string_view key) noexcept {
      if (entry && entry->key == key) entry.reset();
    }
  };

  [[nodiscard]] bool is_cached(const Request& request) const noexcept {
    return !slots_.empty() && !request.time &&
           (request.command == ScriptCommand::acquire || request.command == ScriptCommand::reserve);
  }

  static Duration retry_after(const Denial& reply) {
    return Peek<Cost>{1}.outcome(reply).retry_after;
  }

  Slot& slot_of(std::string_view key) {
    return slots_[static_cast<std::size_t>(hasher_(key) % slots_.size())];
  }

  LocalClock clock_;
  KeyHasher<SeededHash> hasher_{{}};
  std::mutex mutex_;
  std::vector<Slot> slots_;
};

}  // namespace sluice::detail
