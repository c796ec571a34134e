#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include <sluice/algorithm/algorithm.hpp>
#include <sluice/detail/compiler.hpp>
#include <sluice/detail/keys/earliest_tree.hpp>
#include <sluice/detail/keys/pool.hpp>
#include <sluice/detail/keys/slot_table.hpp>
#include <sluice/detail/saturate.hpp>
#include <sluice/detail/state_hooks.hpp>
#include <sluice/units.hpp>

namespace sluice::detail {

/// The keys of one shard, with no lock of its own. A key is *live* while its state differs from a
/// fresh one, and only then does dropping it lose anything.
///
/// While the whole table is nearly full, a shard keeps an *index* of when each block's first key
/// stops being live. A charge only makes that later, and only if it is on that very key, so that
/// key is marked. The index is thus always exact, and finding a key to drop never takes a sweep.
template <class Key, class A>
class KeyShard {
  using State = typename A::State;

 public:
  using Table = SlotTable<Key, State>;
  using Entry = typename Table::Entry;

  explicit KeyShard(const A& rule) : rule_{rule} {}

  /// The rule of calls that bring none.
  [[nodiscard]] const A& rule() const noexcept { return rule_; }
  [[nodiscard]] const Table& table() const noexcept { return table_; }
  [[nodiscard]] std::size_t size() const noexcept { return table_.size(); }
  [[nodiscard]] std::size_t block_count() const noexcept { return table_.block_count(); }

  /// A dropped key may have been live before the time of the drop. So time never returns there.
  [[nodiscard]] Duration judged_at(Duration reading) const noexcept {
    return std::max(reading, last_drop_);
  }

  template <class View>
  [[nodiscard]] SLUICE_INLINE Entry* find(std::uint32_t hash, const View& key) {
    return table_.find(hash, key);
  }

  /// Whether a step under `rule()` may run straight on the entry's state.
  [[nodiscard]] static bool is_plain(const Entry& entry) noexcept { return entry.marks == 0; }

  /// Runs a step on any entry. Even a denial leaves the key under the call's rule, so that its
  /// `retry_after` comes true; a cost that the rule can never admit changes nothing.
  template <class Step>
  bool update(Entry& entry, const A& rule, Duration now, const Step& step) {
    if constexpr (AdjustableAlgorithm<A>) {
      if (!(rule == rule_of(entry))) {
        if (!step.is_possible(rule)) return on_copy(entry, rule, now, step);
        extras_.reserve_one();
        rule.adopt(entry.state, rule_of(entry), now);
        set_rule(entry, rule);
        note_earlier_expiry(entry, now);
      }
    }
    const bool result = step(rule, entry.state, now);
    if (result && (entry.marks & expires_first) != 0)
      refresh_index(table_.block_of(entry.hash), now);
    return result;
  }

  template <class Step>
  bool inspect(Entry& entry, const A& rule, Duration now, const Step& step) {
    if constexpr (AdjustableAlgorithm<A>) {
      if (!(rule == rule_of(entry))) return on_copy(entry, rule, now, step);
    }
    return step(rule, entry.state, now);
  }

  /// Makes sure that one `insert` cannot fail.
  void reserve_one(const A& rule, Duration now) {
    if (!is_default(rule)) extras_.reserve_one();
    if (!table_.has_room()) resize(Table::capacity_for(size() + 1), now);
  }

  void insert(std::uint32_t hash, Key&& key, State&& state, const A& rule, Duration now) noexcept {
    Entry& entry = table_.insert(hash, std::move(key), std::move(state));
    set_rule(entry, rule);
    note_earlier_expiry(entry, now);
  }

  void erase(Entry& entry, Duration now) noexcept {
    const std::size_t block = table_.block_of(entry.hash);
    remove(entry);
    refresh_index(block, now);
  }

  /// Whether a sweep of all blocks could drop anything. If so, the caller makes one.
  [[nodiscard]] bool begin_sweep(Duration now) noexcept {
    if (std::max(first_expiry(), all_live_until_) > now) return false;
    all_live_until_ = never;
    return true;
  }

  /// Drops the keys of a block that are not live.
  void sweep(std::size_t block, Duration now) noexcept {
    table_.for_block(block, [&](Entry& entry) {
      const Duration left = time_to_live(entry, now);
      if (left.count() != 0) {
        all_live_until_ = std::min(all_live_until_, saturating_add(now, left));
        return false;
      }
      remove(entry);
      last_drop_ = now;
      return true;
    });
    refresh_index(block, now);
  }

  /// When the first key stops being live. Without an index that may have happened at any time.
  [[nodiscard]] Duration first_expiry() const noexcept {
    if (size() == 0) return never;
    return index_.empty() ? Duration::min() : index_.earliest();
  }

  /// Drops a key that is not live, if there is one.
  void reclaim(Duration now) {
    build_index(now);
    if (size() != 0 && first_expiry() <= now) sweep(index_.earliest_index(), now);
  }

  void build_index(Duration now) {
    if (!index_.empty() || block_count() == 0) return;
    index_ = EarliestTree{block_count(), never};
    refresh_whole_index(now);
  }

  void drop_index() noexcept {
    if (index_.empty()) return;
    index_ = {};
    table_.for_each([](Entry& entry) { entry.marks &= ~expires_first; });
  }

  void clear() noexcept {
    table_ = {};
    extras_ = {};
    drop_index();
  }

  /// Frees all but what the present keys need.
  void shrink(Duration now) {
    table_.for_each([](Entry& entry) { shrink_state<A>(entry.state); });
    resize(std::min(Table::capacity_for(size()), table_.capacity()), now);
    std::size_t count = 0;
    table_.for_each([&](Entry& entry) { count += extra_number(entry) != 0 ? 1U : 0U; });
    Pool<Extra> compact;
    compact.reserve(count);
    table_.for_each([&](Entry& entry) {
      if (extra_number(entry) == 0) return;
      compact.reserve_one();
      const std::uint32_t number = compact.acquire();
      compact[number] = std::move(extras_[extra_number(entry)]);
      set_extra_number(entry, number);
    });
    extras_ = std::move(compact);
  }

  template <std::invocable<const Key&, Cost> Visit>
  void for_each_live(Duration now, Visit visit) {
    table_.for_each([&](Entry& entry) {
      if (time_to_live(entry, now).count() != 0) {
        visit(entry.key, rule_of(entry).used(entry.state, now));
      }
    });
  }

  [[nodiscard]] std::size_t heap_bytes() {
    std::size_t bytes =
        table_.capacity() * sizeof(Entry) + index_.heap_bytes() + extras_.heap_bytes();
    table_.for_each([&](Entry& entry) {
      bytes += detail::heap_bytes<A>(entry.state);
      if constexpr (std::same_as<Key, std::string>) {
        if (entry.key.capacity() > std::string{}.capacity()) bytes += entry.key.capacity() + 1;
      }
    });
    return bytes;
  }

 private:
  /// What few keys have, and so lies outside the slots.
  struct Extra {
    std::optional<A> rule;
  };

  // An entry's marks: this bit, and above it the number of its `Extra`.
  static constexpr std::uint32_t expires_first = 1;

  static std::uint32_t extra_number(const Entry& entry) noexcept { return entry.marks >> 1; }

  static void set_extra_number(Entry& entry, std::uint32_t number) noexcept {
    entry.marks = number << 1 | (entry.marks & expires_first);
  }

  [[nodiscard]] bool is_default(const A& rule) const {
    if constexpr (AdjustableAlgorithm<A>) {
      return rule == rule_;
    } else {
      return true;
    }
  }

  [[nodiscard]] const A& rule_of(const Entry& entry) noexcept {
    return extra_number(entry) == 0 ? rule_ : *extras_[extra_number(entry)].rule;
  }

  void set_rule(Entry& entry, const A& rule) noexcept {
    if (is_default(rule)) return release_extra(entry);
    if (extra_number(entry) == 0) set_extra_number(entry, extras_.acquire());
    extras_[extra_number(entry)].rule = rule;
  }

  void release_extra(Entry& entry) noexcept {
    if (extra_number(entry) != 0) extras_.release(extra_number(entry));
    set_extra_number(entry, 0);
  }

  void remove(Entry& entry) noexcept {
    release_extra(entry);
    table_.erase(entry);
  }

  template <class Step>
  bool on_copy(const Entry& entry, const A& rule, Duration now, const Step& step) {
    State copy = entry.state;
    rule.adopt(copy, rule_of(entry), now);
    return step(rule, copy, now);
  }

  [[nodiscard]] Duration time_to_live(const Entry& entry, Duration now) noexcept {
    const A& rule = rule_of(entry);
    return rule.wait(entry.state, now, rule.capacity());
  }

  /// Allocates first, so that a failure changes nothing.
  void resize(std::size_t capacity, Duration now) {
    Table resized{capacity};
    EarliestTree index{index_.empty() ? 0 : resized.block_count(), never};
    table_.move_into(std::move(resized));
    index_ = std::move(index);
    all_live_until_ = Duration::min();  // a sweep under way has lost its place
    refresh_whole_index(now);
  }

  void note_earlier_expiry(const Entry& entry, Duration now) noexcept {
    all_live_until_ = Duration::min();
    refresh_index(table_.block_of(entry.hash), now);
  }

  void refresh_whole_index(Duration now) noexcept {
    for (std::size_t block = 0; !index_.empty() && block < block_count(); ++block) {
      refresh_index(block, now);
    }
  }

  void refresh_index(std::size_t block, Duration now) noexcept {
    if (index_.empty()) return;
    Entry* first = nullptr;
    Duration shortest = never;
    table_.for_block(block, [&](Entry& entry) {
      entry.marks &= ~expires_first;
      const Duration left = time_to_live(entry, now);
      if (left < shortest) {
        shortest = left;
        first = &entry;
      }
      return false;
    });
    if (first != nullptr) first->marks |= expires_first;
    const Duration expiry = first != nullptr ? saturating_add(now, shortest) : never;
    index_.set(block, shortest.count() == 0 ? Duration::min() : expiry);  // 0: some time ago
  }

  Duration last_drop_ = Duration::min();
  Table table_;
  A rule_;
  Duration all_live_until_ = Duration::min();  // as the last sweep found
  EarliestTree index_;
  Pool<Extra> extras_;
};

}  // namespace sluice::detail
