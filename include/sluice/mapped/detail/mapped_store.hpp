#pragma once

#include <algorithm>
#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>

#include <sluice/algorithm/all_of.hpp>
#include <sluice/algorithm/any_algorithm.hpp>
#include <sluice/base/compiler.hpp>
#include <sluice/base/refuse.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/base/timeline.hpp>
#include <sluice/clock/clock.hpp>
#include <sluice/core/detail/operations.hpp>
#include <sluice/keyed/detail/full_table.hpp>
#include <sluice/mapped/detail/bounds.hpp>
#include <sluice/mapped/detail/entry_runner.hpp>
#include <sluice/mapped/detail/limit_codec.hpp>
#include <sluice/mapped/detail/mapped_shard.hpp>
#include <sluice/mapped/detail/spread_counts.hpp>
#include <sluice/mapped/detail/table_file.hpp>
#include <sluice/mapped/options.hpp>
#include <sluice/types/units.hpp>

namespace sluice::detail {

template <class A>
inline constexpr bool is_storable = std::same_as<A, AnyAlgorithm> ||
                                    (NamedAlgorithm<A> && HasCodec<A>);
template <class... A>
inline constexpr bool is_storable<AllOf<A...>> = (is_storable<A> && ...);

/// The `Store` of a limit for each key, in a file. It locks a key's shard, and finds the entry that
/// a call is to run on: the key's own, a shared count, or the overflow limit.
template <class A, class C>
class MappedStore {
  static_assert(is_storable<A> && limit_count<A> <= 255,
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
      : runner_{checked(options, rule), std::move(clock)},
        file_{path, options.max_keys, [this] { return read_clock(runner_.clock()); }},
        rule_{new Rule{rule}} {}

  MappedStore(const MappedStore&) = delete;
  MappedStore& operator=(const MappedStore&) = delete;
  ~MappedStore() { delete rule_.load(); }

  template <class Operation>
  typename Operation::Outcome run(const Operation& operation, const A* own_rule,
                                  std::string_view key) {
    // After a fork two processes have the permit, and the other may yet settle it.
    if constexpr (Operation::kind == OperationKind::release) {
      if (operation.receipt.tickets[0].generation != table().seat().forks())
        return Change::recorded;
    }
    if (is_for_overflow(operation)) return run_on_overflow(operation);
    std::optional<Rule> own;
    if (own_rule != nullptr) own.emplace(*own_rule);
    Call<Operation> call{operation, own ? &*own : nullptr, SipHash::of(file_.secret(), key)};
    while (!try_run(call)) {
      const Duration wait = make_room(call.reading);
      if (wait.count() == 0) continue;
      if (spreads() && !std::exchange(call.has_no_place, true)) continue;
      return run_without_place(operation, own_rule != nullptr ? *own_rule : rule(), wait,
                               runner_.options().when_full,
                               [this](const Operation& shared) { return run_on_overflow(shared); });
    }
    return call.outcome;
  }

  void reset(std::string_view key) {
    const KeyDigest digest = SipHash::of(file_.secret(), key);
    MappedShard shard{table(), table().shard_of(digest)};
    EntryBytes entry;
    if (const BlockNumber head = shard.find(digest, entry)) shard.erase(head);
  }

  /// Calls read the rule only under a shard's lock. So once each has been taken in turn, nobody can
  /// be using the old rule.
  void reconfigure(const A& rule) {
    const Rule* replaced = rule_.exchange(new Rule{rule});
    for (std::size_t index = 0; index < table().shard_count(); ++index) {
      const FileLock lock{table().shard(index).mutex, table().seat()};
    }
    const std::unique_ptr<const Rule> old{replaced};
    take_over_keys(old->value, rule);
  }

  /// Unless only a window's limit differs, it visits every key. Calls wait for one shard at a time.
  void take_over_keys(const A& old, const A& rule) {
    if (std::ranges::equal(stored_rules(old), stored_rules(rule), {}, &StoredRule::timing,
                           &StoredRule::timing)) {
      return;
    }
    file_.for_each_shard([&](MappedShard& shard) { runner_.keep_keys_longer(shard, old, rule); });
  }

  /// A thread asks the shards by turns, so that no one lock is shared by all.
  [[nodiscard]] A rule() {
    thread_local std::size_t turn = 0;
    const FileLock lock{table().shard(turn++ % table().shard_count()).mutex, table().seat()};
    return rule_.load()->value;
  }

  [[nodiscard]] std::size_t size() {
    const Duration now = read_clock(runner_.clock());
    file_.for_each_shard([&](MappedShard& shard) {
      while (shard.first_expiry() <= now && shard.sweep_first(now)) {
      }
    });
    return static_cast<std::size_t>(table().key_count());
  }

  [[nodiscard]] TableFile& file() noexcept { return file_; }
  [[nodiscard]] C& clock() noexcept { return runner_.clock(); }

 private:
  using Runner = EntryRunner<A, C>;
  using Rule = typename Runner::Rule;
  using Place = typename Runner::Place;
  template <class Operation>
  using Call = typename Runner::template Call<Operation>;

  static const MappedLimiterOptions<A>& checked(const MappedLimiterOptions<A>& options,
                                                const A& rule) {
    Range<Cost>{"max_keys", 1, most_mapped_keys}.require(to_cost(options.max_keys));
    Range<Cost>{"max_permits", 1, 10'000}.require(to_cost(options.max_permits));
    static_cast<void>(stored_rules(rule));
    static_cast<void>(stored_rules(options.overflow.value_or(rule)));
    return checked_table(options);
  }

  [[nodiscard]] MappedTable& table() noexcept { return file_.table(); }
  [[nodiscard]] bool spreads() const noexcept {
    return runner_.options().when_full == WhenFull::spread;
  }

  template <class Operation>
  SLUICE_NOINLINE typename Operation::Outcome run_on_overflow(const Operation& operation) {
    std::optional<Rule> own;
    if (runner_.options().overflow) own.emplace(*runner_.options().overflow);
    Call<Operation> call{operation, own ? &*own : nullptr, {}, true};
    try_run(call);
    return call.outcome;
  }

  /// False, with nothing changed, if the key needs a place and there is none.
  template <class Operation>
  bool try_run(Call<Operation>& call) {
    constexpr OperationKind kind = Operation::kind;
    MappedShard shard{table(), table().shard_of(call.digest)};
    shard.prefetch(call.digest);
    const Rule& rule = call.own_rule != nullptr ? *call.own_rule : *rule_.load();
    call.reading = time_of(call.operation, runner_.clock());
    EntryBytes entry;
    Place place{call.digest, shard.find(call.digest, entry),
                call.is_overflow ? Place::shared : Place::own};

    if (place.head == 0 && !call.is_overflow) [[unlikely]] {
      const bool wants_place = kind <= OperationKind::charge &&
                               sign_of(call.operation.amount) > 0 &&
                               has_valid_amount(call.operation, rule.value);
      if (wants_place && !call.has_no_place && (kind == OperationKind::read || spreads()) &&
          table().key_count() >= runner_.options().max_keys) {
        return false;
      }
      if (!find_shared_count(shard, place, entry, rule, kind, call.has_no_place, call.reading)) {
        return false;
      }
    }
    const bool is_done = runner_.run(shard, place, call, rule, entry);
    if (place.kind != Place::own && !call.is_overflow) {
      blame_full_table(call.outcome, call.has_no_place);
    }
    return is_done;
  }

  /// For a key that has no entry. It goes to its count if it has no place, or needs none. Otherwise
  /// it starts from a copy. A block brings no rule, so it copies the count under any.
  SLUICE_NOINLINE bool find_shared_count(MappedShard& shard, Place& place, EntryBytes& entry,
                                         const Rule& rule, OperationKind kind, bool has_no_place,
                                         Duration now) {
    using enum OperationKind;
    const bool needs_count = has_no_place && kind != block;
    if (!has_spread_counts(shard.header())) {
      if (!needs_count) return true;
      const std::size_t width = (runner_.options().max_keys - 1) / table().shard_count() + 1;
      shard.header().spread_width.set(static_cast<std::uint32_t>(width));
    }
    const KeyDigest digest = spread_digest(place.digest, rule.stored, shard);
    const BlockNumber head =
        kind == block ? shard.find_longest_lived(digest, entry) : shard.find(digest, entry);
    if (needs_count || (head != 0 && (kind == read || kind == settle || kind == release))) {
      place = {digest, head, Place::shared};
      if (head == 0 && !has_room_for_count(shard.header())) shard.sweep_near(digest, now);
      return head != 0 || has_room_for_count(shard.header());
    }
    if (head == 0) return true;
    shard.read_rest(head, entry);
    place.kind = Place::copy_of_shared;
    return true;
  }

  /// Drops expired keys until there is room. Returns 0, or the wait until there can be, which need
  /// not be exact for a key that goes to a shared count.
  SLUICE_NOINLINE Duration make_room(Duration now) {
    for (;;) {
      MappedShard shard{table(), table().first_to_expire().shard};
      runner_.move_keys_back(shard, rule_.load()->value, now);
      const MappedTable::FirstToExpire first = table().first_to_expire();
      if (first.key_count < runner_.options().max_keys) return {};
      const bool may_be_first = first.time > now && first.time == shard.first_expiry();
      const bool is_exact = (may_be_first && spreads()) || !shard.sweep_first(now);
      if (may_be_first && is_exact) return time_until(first.time, now);
    }
  }

  Runner runner_;
  TableFile file_;
  /// Owned. See `reconfigure`.
  std::atomic<const Rule*> rule_;
};

}  // namespace sluice::detail
