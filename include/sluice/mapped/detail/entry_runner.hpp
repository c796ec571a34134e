#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <optional>
#include <utility>

#include <sluice/algorithm/any_algorithm.hpp>
#include <sluice/algorithm/sliding_window.hpp>
#include <sluice/base/compiler.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/base/timeline.hpp>
#include <sluice/clock/clock.hpp>
#include <sluice/core/detail/operations.hpp>
#include <sluice/mapped/detail/limit_codec.hpp>
#include <sluice/mapped/detail/mapped_shard.hpp>
#include <sluice/mapped/detail/stored_key.hpp>
#include <sluice/mapped/detail/window_queue.hpp>
#include <sluice/mapped/options.hpp>
#include <sluice/types/units.hpp>

namespace sluice::detail {

/// Runs an operation on the copy of one entry of a locked shard, and writes that back if it has
/// changed.
template <class A, class C>
class EntryRunner {
 public:
  struct Rule {
    explicit Rule(const A& rule) : value{rule}, stored{stored_rules(rule)} {}

    A value;
    StoredRules<A> stored;
  };

  /// The entry that a call runs on.
  struct Place {
    enum Kind : std::uint8_t { own, shared, copy_of_shared };

    KeyDigest digest;
    /// It is 0 for an entry that is not in the file yet.
    BlockNumber head;
    Kind kind;
  };

  template <class Operation>
  struct Call {
    const Operation& operation;
    const Rule* own_rule;
    KeyDigest digest;
    bool is_overflow = false;
    /// The table is full, so the key is to go to its shared count.
    bool has_no_place = false;

    typename Operation::Outcome outcome{};
    Duration reading{};
  };

  EntryRunner(MappedLimiterOptions<A> options, C clock)
      : options_{std::move(options)}, clock_{std::move(clock)} {}

  [[nodiscard]] const MappedLimiterOptions<A>& options() const noexcept { return options_; }
  [[nodiscard]] C& clock() noexcept { return clock_; }

  /// False, with nothing changed, if the entry is a new key and the table is full.
  template <class Operation>
  SLUICE_INLINE bool run(MappedShard& shard, const Place& place, Call<Operation>& call,
                         const Rule& rule, EntryBytes& entry) {
    if (entry.header().has(EntryHeader::is_queue)) {
      if (try_run_on_queue(shard, place.head, call, rule, entry)) return true;
      shard.read_rest(place.head, entry);
    }
    if constexpr (PlainOperation<Operation>) {
      PlainKey<A> key;
      if (entry.size() == 0 || key.try_load(entry, rule.value, rule.stored, call.reading))
          [[likely]] {
        Account<A> account{rule.value, key.state, call.reading};
        call.outcome = call.operation.run(account);
        if (!account.is_charged) return true;
        if (!HasOwnTime<Operation>) key.note_reading(call.reading);
        const Duration expiry = expiry_of(rule.value, key.state, call.reading);
        key.save(entry, rule.value, rule.stored);
        return write_back(shard, place, call, entry, {expiry, limit_count<A>});
      }
    }
    const std::optional<EntrySummary> changed =
        run_on_record(shard, place, call, rule.value, entry);
    return !changed || write_back(shard, place, call, entry, *changed);
  }

  /// Keys that nobody asks for would keep their places until the clock has caught up.
  void move_keys_back(MappedShard& shard, const A& own_rule, Duration reading) {
    Duration& latest = shard.header().latest_reading;
    if (!is_set_back(latest, reading)) return;
    reading = read_clock_afresh(clock_);
    if (!is_set_back(latest, reading)) return;
    const auto rule = any_rule(own_rule);
    shard.rewrite_each([&](EntryBytes& entry) {
      const EntryHeader header = entry.header();
      StoredKey stored{entry, rule, options_.keep_idle.get(), shard.header().last_permit};
      if (!stored.follow_clock(reading)) return false;
      EntrySummary summary = stored.save(entry, options_.max_permits, reading);
      summary.flags |= header.flags() & EntryHeader::is_shared;
      entry.set_header(header.digest, summary);
      return true;
    });
    latest = reading;
  }

  /// Moves to `next` the keys under `old` that would then count for longer. Otherwise they would
  /// expire before their next call could move them.
  void keep_keys_longer(MappedShard& shard, const A& old, const A& next) {
    const auto from = any_rule(old);
    const auto to = any_rule(next);
    Duration reading = read_clock_afresh(clock_);
    shard.rewrite_each([&](EntryBytes& entry) {
      const EntryHeader header = entry.header();
      if (header.has(EntryHeader::is_shared) || header.expires_at <= reading) return false;
      StoredKey stored{entry, from, options_.keep_idle.get(), shard.header().last_permit};
      if (!stored.accounts().is_default(from)) return false;
      follow_clock(stored, reading);
      const Duration life = stored.accounts().time_to_live(stored.key(), reading);
      stored.accounts().update(stored.key(), Charge<Cost>{{}, 0, max_usage}, &to, reading);
      if (stored.accounts().time_to_live(stored.key(), reading) <= life) return false;
      stored.note_reading(reading);
      entry.set_header(header.digest, stored.save(entry, options_.max_permits, reading));
      return true;
    });
  }

 private:
  /// False if the call has to take the queue apart.
  template <class Operation>
  SLUICE_INLINE bool try_run_on_queue([[maybe_unused]] MappedShard& shard,
                                      [[maybe_unused]] BlockNumber block,
                                      [[maybe_unused]] Call<Operation>& call,
                                      [[maybe_unused]] const Rule& rule,
                                      [[maybe_unused]] EntryBytes& entry) const {
    if constexpr (PlainOperation<Operation> &&
                  (std::same_as<A, SlidingWindow> || std::same_as<A, AnyAlgorithm>)) {
      auto head = entry.head<QueueHead>();
      if (head.rule != rule.stored[0] || is_set_back(head.latest_reading, call.reading) ||
          !WindowQueue::has_room(head)) {
        return false;
      }
      const SlidingWindow& window = as_window(rule.value);
      WindowQueue queue{head, shard.blocks()};
      Account<SlidingWindow, WindowQueue> account{window, queue, call.reading};
      call.outcome = call.operation.run(account);
      if (queue.is_damaged()) shard.drop_damaged(block);
      if (!account.is_charged) return true;

      const EntryHeader old = entry.header();
      const Duration life = time_left(queue.newest_stamp(), window.window(), call.reading);
      head.header.expires_at =
          time_after(saturating_add(life, options_.keep_idle.get()), call.reading);
      if (!HasOwnTime<Operation>) head.latest_reading = std::max(head.latest_reading, call.reading);
      entry.set_head(head);
      note_reading<Operation>(shard, call.reading);
      shard.replace(block, old, entry, queue.dropped_blocks());
      return true;
    } else {
      return false;
    }
  }

  static const SlidingWindow& as_window(const SlidingWindow& rule) noexcept { return rule; }

  static const SlidingWindow& as_window(const AnyAlgorithm& rule) {
    return *rule.visit(
        []<class Chosen>([[maybe_unused]] const Chosen& chosen) -> const SlidingWindow* {
          if constexpr (std::same_as<Chosen, SlidingWindow>) return &chosen;
          refuse_entry();
        });
  }

  /// For permits, blocks, and a key that is under another rule. If the key has changed, it rewrites
  /// `entry` and returns what its header is to say.
  template <class Operation>
  SLUICE_NOINLINE std::optional<EntrySummary> run_on_record(MappedShard& shard, const Place& place,
                                                            Call<Operation>& call,
                                                            const A& own_rule, EntryBytes& entry) {
    constexpr OperationKind kind = Operation::kind;
    const auto rule = any_rule(own_rule);
    if constexpr (kind == OperationKind::reserve) ++shard.header().last_permit;
    StoredKey stored{entry, rule, options_.keep_idle.get(), shard.header().last_permit};
    const bool is_moved = !HasOwnTime<Operation> && follow_clock(stored, call.reading);
    if constexpr (kind == OperationKind::read) {
      call.outcome = stored.accounts().read(stored.key(), call.operation, &rule, call.reading);
      if (!is_moved) return std::nullopt;
    } else {
      call.outcome = stored.accounts().update(stored.key(), call.operation, &rule, call.reading);
      if (!HasOwnTime<Operation>) stored.note_reading(call.reading);
      if constexpr (kind == OperationKind::reserve) {
        call.outcome.receipt.tickets[0].generation = shard.table().seat().forks();
      }
      const bool is_own_yet = stored.key().is_charged || kind == OperationKind::block;
      if (place.kind == Place::copy_of_shared && !is_own_yet) return std::nullopt;
    }
    return stored.save(entry, options_.max_permits, call.reading);
  }

  [[nodiscard]] SLUICE_INLINE Duration expiry_of(const A& rule, const typename A::State& state,
                                                 Duration now) const {
    return time_after(saturating_add(time_until_fresh(rule, state, now), options_.keep_idle.get()),
                      now);
  }

  template <class Operation>
  SLUICE_INLINE static void note_reading(const MappedShard& shard, Duration reading) noexcept {
    Duration& latest = shard.header().latest_reading;
    if (!HasOwnTime<Operation>) latest = std::max(latest, reading);
  }

  template <class Operation>
  SLUICE_INLINE bool write_back(MappedShard& shard, const Place& place, const Call<Operation>& call,
                                EntryBytes& entry, EntrySummary summary) const {
    if (summary.expires_at <= call.reading) [[unlikely]] {
      if (place.head != 0) shard.erase(place.head);
      return true;
    }
    if (place.kind == Place::shared) summary.flags |= EntryHeader::is_shared;
    entry.set_header(place.digest, summary);
    note_reading<Operation>(shard, call.reading);
    if (place.head == 0) return insert(shard, entry, call.reading, call.has_no_place);
    shard.write(place.head, entry);
    return true;
  }

  /// An expired key makes way when blocks run short: the file grows only for live keys, and one
  /// that soon returns mostly finds its place. A block on a shared count would hit other keys, so
  /// in a full table a block gets a place beyond `max_keys`.
  SLUICE_NOINLINE bool insert(MappedShard& shard, EntryBytes& entry, Duration now,
                              bool has_no_place) const {
    const std::uint32_t keys = shard.header().key_count;
    const bool is_short = shard.header().free_count <= entry.header().tail_blocks() + 1;
    while (is_short && shard.header().key_count == keys && shard.first_expiry() <= now &&
           shard.sweep_first(now)) {
    }
    return shard.try_insert(entry, options_.max_keys * (has_no_place ? 2 : 1));
  }

  /// Under the key's lock. The reading may be from before that, so it only raises the suspicion.
  template <class Key>
  bool follow_clock(Key& stored, Duration& reading) {
    if (!is_set_back(stored.latest_reading(), reading)) return false;
    reading = read_clock_afresh(clock_);
    return stored.follow_clock(reading);
  }

  MappedLimiterOptions<A> options_;
  SLUICE_NO_UNIQUE_ADDRESS C clock_;
};

}  // namespace sluice::detail
