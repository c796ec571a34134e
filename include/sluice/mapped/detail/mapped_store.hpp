#pragma once

#include <algorithm>
#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>

#include <sluice/algorithm/all_of.hpp>
#include <sluice/algorithm/any_algorithm.hpp>
#include <sluice/base/compiler.hpp>
#include <sluice/base/refuse.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/clock/clock.hpp>
#include <sluice/core/detail/operations.hpp>
#include <sluice/keyed/detail/full_table.hpp>
#include <sluice/mapped/detail/limit_codec.hpp>
#include <sluice/mapped/detail/mapped_shard.hpp>
#include <sluice/mapped/detail/stored_key.hpp>
#include <sluice/mapped/detail/table_file.hpp>
#include <sluice/mapped/options.hpp>
#include <sluice/types/units.hpp>

namespace sluice::detail {

template <class A>
inline constexpr bool is_storable = std::same_as<A, AnyAlgorithm> ||
                                    (NamedAlgorithm<A> && HasCodec<A>);
template <class... A>
inline constexpr bool is_storable<AllOf<A...>> = (is_storable<A> && ...);

/// The `Store` of a limit for each key, in a file. Under its shard's lock a call copies the key's
/// entry, runs the operation on the copy, and writes that back if it has changed.
template <class A, class C>
class MappedStore {
  static_assert(is_storable<A>,
                "sluice: a mapped file holds the built-in algorithms, AnyAlgorithm and AllOf.");
  static_assert(!counts_from_boot<std::remove_const_t<Unwrapped<C>>> &&
                    !counts_from_boot<typename ChronoClock<C>::type>,
                "sluice: this clock starts again at boot, and the file does not. Use SystemClock.");

 public:
  using Algorithm = A;
  using Clock = C;

  static constexpr bool never_throws = false;
  static constexpr Cost usage_ceiling = max_usage;

  MappedStore(const std::filesystem::path& path, const A& rule,
              const MappedLimiterOptions<A>& options, C clock)
      : options_{checked(options)},
        clock_{std::move(clock)},
        file_{path, shape_for(rule).joined_with(shape_for(options.overflow.value_or(rule)))},
        rule_{new Rule{rule}} {}

  MappedStore(const MappedStore&) = delete;
  MappedStore& operator=(const MappedStore&) = delete;
  ~MappedStore() { delete rule_.load(); }

  template <class Operation>
  typename Operation::Outcome run(const Operation& operation, const A* own_rule,
                                  std::string_view key) {
    if (is_for_overflow(operation)) return run_on_overflow(operation);
    std::optional<Rule> own;
    if (own_rule != nullptr) {
      static_cast<void>(shape_for(*own_rule));  // It refuses a rule that no entry can hold.
      own.emplace(*own_rule);
    }
    Call<Operation> call{operation, own ? &*own : nullptr, SipHash::of(file_.secret(), key)};
    while (!try_run(call)) {
      const Duration wait = call.wait.count() != 0 ? call.wait : make_room(call.reading);
      if (wait.count() == 0) continue;
      return run_without_place(operation, own_rule != nullptr ? *own_rule : rule(), wait,
                               options_.when_full,
                               [this](const Operation& shared) { return run_on_overflow(shared); });
    }
    return call.outcome;
  }

  void reset(std::string_view key) {
    const KeyDigest digest = SipHash::of(file_.secret(), key);
    file_.with_shard([&](const MappedTable& table) { return table.shard_of(digest); },
                     [&](MappedShard& shard) {
                       EntryBytes entry;
                       if (const auto slot = shard.find(digest, entry)) shard.erase(*slot);
                     });
  }

  /// Calls read the rule only under a shard's lock. So once each has been taken in turn, nobody can
  /// be using the old rule.
  void reconfigure(const A& rule) {
    file_.grow(shape_for(rule));
    const Rule* old = rule_.exchange(new Rule{rule});
    file_.for_each_shard([](const MappedShard&) {});
    delete old;
  }

  /// A thread asks the shards by turns, so that no one lock is shared by all.
  [[nodiscard]] A rule() {
    thread_local std::size_t turn = 0;
    return file_.with_shard(
        [](const MappedTable& table) { return turn++ % table.overflow_shard(); },
        [&](const MappedShard&) { return rule_.load()->value; });
  }

  [[nodiscard]] std::size_t size() {
    const Duration now = read_clock(clock_);
    file_.for_each_shard([&](MappedShard& shard) {
      if (shard.first_expiry() <= now) shard.sweep(now);
    });
    return static_cast<std::size_t>(file_.table().key_count());
  }

  [[nodiscard]] TableFile& file() noexcept { return file_; }
  [[nodiscard]] C& clock() noexcept { return clock_; }

 private:
  struct Rule {
    explicit Rule(const A& rule) : value{rule}, stored{stored_rules(rule)} {}

    A value;
    StoredRules<A> stored;
  };

  template <class Operation>
  struct Call {
    const Operation& operation;
    const Rule* own_rule;
    KeyDigest digest;
    bool is_overflow = false;

    typename Operation::Outcome outcome{};
    Duration reading{};
    /// Where only the key's shard is full: the time until it has room.
    Duration wait{};
    /// Where entries are too small: the size that they need.
    std::uint64_t entry_size = 0;
  };

  /// An entry that is nothing but a state under the call's rule.
  struct PlainKey {
    typename A::State state{};
    Duration latest_reading = Duration::min();
  };

  enum class Attempt { done, no_place, entry_too_large };

  static const MappedLimiterOptions<A>& checked(const MappedLimiterOptions<A>& options) {
    Range<Cost>{"max_keys", 1, TableShape::largest_max_keys}.require(to_cost(options.max_keys));
    Range<Cost>{"max_permits", 1, 1000}.require(to_cost(options.max_permits));
    if (options.when_full == WhenFull::spread) refuse("a mapped file has no WhenFull::spread");
    return checked_table(options);
  }

  [[nodiscard]] TableShape shape_for(const A& rule) const {
    const std::uint64_t size = room_for_entry(rule, options_.max_permits);
    if (size > TableShape::largest_entry) refuse("a key under this rule needs more than 1 MiB");
    return {options_.max_keys, std::max<std::uint64_t>(size, head_size)};
  }

  template <class Operation>
  SLUICE_NOINLINE typename Operation::Outcome run_on_overflow(const Operation& operation) {
    std::optional<Rule> own;
    if (options_.overflow) own.emplace(*options_.overflow);
    Call<Operation> call{operation, own ? &*own : nullptr, {}, true};
    if (!try_run(call)) file_.table().file().refuse("has a damaged shard");
    return call.outcome;
  }

  /// False, with nothing changed, if the key needs a place and there is none.
  template <class Operation>
  bool try_run(Call<Operation>& call) {
    const auto pick = [&](const MappedTable& table) {
      const std::size_t index =
          call.is_overflow ? table.overflow_shard() : table.shard_of(call.digest);
      MappedShard::prefetch(table, index, call.digest);
      return index;
    };
    for (;; file_.grow({1, call.entry_size})) {
      const Attempt attempt =
          file_.with_shard(pick, [&](MappedShard& shard) { return run_locked(shard, call); });
      if (attempt != Attempt::entry_too_large) return attempt == Attempt::done;
    }
  }

  template <class Operation>
  SLUICE_INLINE Attempt run_locked(MappedShard& shard, Call<Operation>& call) {
    const Rule& rule = call.own_rule != nullptr ? *call.own_rule : *rule_.load();
    call.reading = time_of(call.operation, clock_);
    call.wait = {};
    EntryBytes entry;
    const MappedShard::Slot slot = shard.find(call.digest, entry);

    if constexpr (Operation::kind == OperationKind::read) {
      const bool wants_place = !slot && !call.is_overflow && sign_of(call.operation.amount) > 0 &&
                               has_valid_amount(call.operation, rule.value);
      if (wants_place && shard.table().key_count() >= options_.max_keys) return Attempt::no_place;
    }
    if constexpr (PlainOperation<Operation>) {
      PlainKey key;
      if (!slot || try_load_plain(entry, rule, call.reading, key)) [[likely]] {
        const std::optional<Duration> expiry = run_plain(call, rule, key, entry);
        return expiry ? write_back(shard, slot, call, rule, entry, {*expiry, limit_count<A>})
                      : Attempt::done;
      }
    }
    const std::optional<EntrySummary> changed = run_on_record(shard, call, rule.value, entry);
    return changed ? write_back(shard, slot, call, rule, entry, *changed) : Attempt::done;
  }

  template <class Operation>
  SLUICE_INLINE Attempt write_back(MappedShard& shard, MappedShard::Slot slot,
                                   Call<Operation>& call, const Rule& rule, EntryBytes& entry,
                                   const EntrySummary& summary) const {
    if (summary.expires_at <= call.reading) [[unlikely]] {
      if (slot) shard.erase(*slot);
      return Attempt::done;
    }
    if (entry.size() > shard.table().shape().entry_size) [[unlikely]] {
      // Growing copies every key, so one that is past its rule's room gets plenty.
      const std::uint64_t room = shape_for(rule.value).entry_size;
      call.entry_size = entry.size() <= room
                            ? room
                            : std::max<std::uint64_t>(
                                  entry.size(), std::min<std::uint64_t>(2 * entry.size(),
                                                                        TableShape::largest_entry));
      return Attempt::entry_too_large;
    }
    entry.seal(call.digest, summary);
    if (!slot) return insert(shard, entry, call.reading, call.wait);
    shard.write(*slot, entry);
    return Attempt::done;
  }

  /// False if the entry is more than a state under this rule, or has to be moved back.
  SLUICE_INLINE static bool try_load_plain(const EntryBytes& entry, const Rule& rule,
                                           Duration reading, PlainKey& key) {
    const EntryHeader header = entry.header();
    EntryReader reader{entry};
    if (header.limit_count != limit_count<A> || header.has_record != 0 ||
        header.is_postponed != 0 || reader.next<StoredRules<A>>() != rule.stored) {
      return false;
    }
    for_each_limit(rule.value, key.state, [&](const auto& limit, auto& part, std::size_t) {
      load_state(reader, limit, part);
    });
    key.latest_reading = next_latest_reading(reader);
    return !is_set_back(key.latest_reading, reading);
  }

  /// The fast path. If the key has changed, it rewrites `entry` and returns its expiry.
  template <class Operation>
  SLUICE_INLINE std::optional<Duration> run_plain(Call<Operation>& call, const Rule& rule,
                                                  PlainKey& key, EntryBytes& entry) const {
    typename A::State& state = key.state;
    Account<A> account{rule.value, state, call.reading};
    call.outcome = call.operation.run(account);
    if (!account.is_charged) return std::nullopt;

    const Duration life =
        saturating_add(time_until_fresh(rule.value, state, call.reading), options_.keep_idle.get());
    entry.start();
    entry.append(rule.stored);
    for_each_limit(rule.value, state, [&](const auto& limit, auto& part, std::size_t) {
      save_state(entry, limit, part);
    });
    entry.append(HasOwnTime<Operation> ? key.latest_reading
                                       : std::max(key.latest_reading, call.reading));
    return time_after(life, call.reading);
  }

  /// As `run_plain`, for permits, blocks, and a key that is under another rule.
  template <class Operation>
  SLUICE_NOINLINE std::optional<EntrySummary> run_on_record(MappedShard& shard,
                                                            Call<Operation>& call,
                                                            const A& own_rule, EntryBytes& entry) {
    const auto rule = any_rule(own_rule);
    if constexpr (Operation::kind == OperationKind::reserve) ++shard.last_permit();
    StoredKey stored{entry, rule, options_.keep_idle.get(), shard.last_permit()};
    const bool is_moved = !HasOwnTime<Operation> && follow_clock(stored, call.reading);
    if constexpr (Operation::kind == OperationKind::read) {
      call.outcome = stored.accounts().read(stored.key(), call.operation, &rule, call.reading);
      if (!is_moved) return std::nullopt;
    } else {
      call.outcome = stored.accounts().update(stored.key(), call.operation, &rule, call.reading);
      if (!HasOwnTime<Operation>) stored.note_reading(call.reading);
    }
    return stored.save(entry, options_.max_permits, call.reading);
  }

  /// Under the key's lock. The reading may be from before that, so it only raises the suspicion.
  template <class Key>
  bool follow_clock(Key& stored, Duration& reading) {
    if (!is_set_back(stored.latest_reading(), reading)) return false;
    reading = read_clock_afresh(clock_);
    return stored.follow_clock(reading);
  }

  /// Keys that nobody asks for would keep their places until the clock has caught up. Only one that
  /// expires further ahead than the limiter's rule can take it is worth a look.
  void move_keys_back(MappedShard& shard, Duration now) {
    const A& rule = rule_.load()->value;
    const Duration horizon = saturating_add(now, 2 * rule.window() + options_.keep_idle.get());
    if (shard.first_expiry() > now && shard.first_expiry() <= horizon) return;
    shard.rewrite_those_after(horizon, [&](EntryBytes& entry) {
      const KeyDigest digest = entry.header().digest;
      StoredKey stored{entry, any_rule(rule), options_.keep_idle.get(), shard.last_permit()};
      Duration reading = now;
      if (!follow_clock(stored, reading)) return false;
      entry.seal(digest, stored.save(entry, options_.max_permits, reading));
      return entry.size() <= shard.table().shape().entry_size;
    });
  }

  SLUICE_NOINLINE Attempt insert(MappedShard& shard, const EntryBytes& entry, Duration now,
                                 Duration& wait) const {
    if (shard.try_insert(entry, options_.max_keys)) return Attempt::done;
    if (!shard.is_full()) return Attempt::no_place;
    shard.sweep(now);
    if (shard.is_full()) wait = time_until(shard.first_expiry(), now);
    return Attempt::no_place;
  }

  /// Drops expired keys until there is room. Returns 0, or the wait until there can be.
  SLUICE_NOINLINE Duration make_room(Duration now) {
    const auto pick = [](MappedTable& table) { return table.first_to_expire().shard; };
    const auto look = [&](MappedShard& shard) -> std::optional<Duration> {
      move_keys_back(shard, now);
      const MappedTable::FirstToExpire first = shard.table().first_to_expire();
      if (first.key_count < options_.max_keys) return Duration{};
      if (first.time > now && first.time == shard.first_expiry() && shard.knows_first_expiry()) {
        return time_until(first.time, now);
      }
      shard.sweep(now);
      return std::nullopt;
    };
    for (;;) {
      if (const std::optional<Duration> wait = file_.with_shard(pick, look)) return *wait;
    }
  }

  MappedLimiterOptions<A> options_;
  SLUICE_NO_UNIQUE_ADDRESS C clock_;
  TableFile file_;
  /// Owned. See `reconfigure`.
  std::atomic<const Rule*> rule_;
};

}  // namespace sluice::detail
