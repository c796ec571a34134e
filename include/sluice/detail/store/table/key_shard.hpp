#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include <sluice/algorithm/algorithm.hpp>
#include <sluice/algorithm/detail/each_limit.hpp>
#include <sluice/algorithm/detail/state_hooks.hpp>
#include <sluice/detail/base/compiler.hpp>
#include <sluice/detail/base/saturate.hpp>
#include <sluice/detail/operation/account.hpp>
#include <sluice/detail/store/table/earliest_tree.hpp>
#include <sluice/detail/store/table/key_extras.hpp>
#include <sluice/detail/store/table/slot_table.hpp>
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

  explicit KeyShard(const A& rule) : extras_{rule} {}

  /// The rule of calls that bring none.
  [[nodiscard]] const A& rule() const noexcept { return extras_.default_rule(); }
  [[nodiscard]] const Table& table() const noexcept { return table_; }
  [[nodiscard]] std::size_t size() const noexcept { return table_.size(); }
  [[nodiscard]] std::size_t block_count() const noexcept { return table_.block_count(); }

  [[nodiscard]] Moment judge(Duration reading) const noexcept { return counters_.judge(reading); }

  void see(Duration reading) noexcept { counters_.see(reading); }

  [[nodiscard]] bool is_set_back(Duration reading) const noexcept {
    return reading < counters_.earliest_time;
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
  bool update(Entry& entry, const A& rule, Moment moment, const Step& step) {
    if constexpr (EditsNotes<Step>) {
      if constexpr (Step::keeps_rule) return edit(entry, moment, step);
    }
    if constexpr (AdjustableAlgorithm<A> && requires { step.is_possible(rule); }) {
      if (!(rule == extras_.rule_of(entry))) {
        moment = counters_.for_new_rule(moment);
        if (!change_rule(entry, rule, moment, without_notes(step))) return false;
      }
    }
    if (EditsNotes<Step>) extras_.add_notes(entry);
    Notes<A> blank;
    const bool result = account(entry, rule, blank, moment).run(step);
    shed_extra(entry, moment.now);
    if (result) entry.marks &= ~postponed;
    if (result && (entry.marks & expires_first) != 0) {
      refresh_index(table_.block_of(entry.hash), moment.now);
    }
    return result;
  }

  template <class Step>
  bool inspect(Entry& entry, const A& rule, Moment moment, const Step& step) {
    if constexpr (AdjustableAlgorithm<A>) {
      if (!(rule == extras_.rule_of(entry))) {
        moment = counters_.for_new_rule(moment);
        State copy = adopted(entry, rule, moment.now);
        return step(rule, copy, moment.now, moment.hindrance(extras_.blocked_until(entry)));
      }
    }
    return step(rule, entry.state, moment.now, moment.hindrance(extras_.blocked_until(entry)));
  }

  /// A key that is not in the table yet.
  struct Newcomer {
    State state{};
    Notes<A> notes;
  };

  template <class Step>
  bool update(Newcomer& newcomer, const A& rule, Moment moment, const Step& step) {
    return Account<A>{rule, newcomer.state, newcomer.notes, counters_, moment}.run(step);
  }

  /// Makes sure that one `insert` cannot fail.
  void reserve_for(const Newcomer& newcomer, const A& rule, Duration now) {
    if (!extras_.is_default(rule) || !newcomer.notes.is_blank(now)) extras_.reserve_one();
    if (!table_.has_room()) resize(Table::capacity_for(size() + 1), now);
  }

  void insert(std::uint32_t hash, Key&& key, Newcomer&& newcomer, const A& rule,
              Duration now) noexcept {
    Entry& entry = table_.insert(hash, std::move(key), std::move(newcomer.state));
    extras_.set_rule(entry, rule);
    if (!newcomer.notes.is_blank(now)) extras_.add_notes(entry) = std::move(newcomer.notes);
    note_earlier_expiry(entry, now);
  }

  /// Moves every key that has no rule of its own to this one.
  void reconfigure(const A& rule, Duration now) {
    if (extras_.is_default(rule)) return;
    now = counters_.for_new_rule({now, {}}).now;
    table_.for_each([&](Entry& entry) {
      if (!extras_.has_own_rule(entry)) adopt(entry, this->rule(), rule, {now, {}});
    });
    extras_.set_default_rule(rule);
    all_live_until_ = Duration::min();
    refresh_whole_index(now);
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
      counters_.never_before(now);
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
    extras_.clear();
    counters_.forget_times();
    drop_index();
  }

  /// Frees all but what the present keys need.
  void shrink(Duration now) {
    table_.for_each([](Entry& entry) { shrink_state<A>(entry.state); });
    resize(std::min(Table::capacity_for(size()), table_.capacity()), now);
    extras_.compact(table_);
  }

  template <std::invocable<const Key&, Cost> Visit>
  void for_each_live(Duration now, Visit visit) {
    table_.for_each([&](Entry& entry) {
      if (time_to_live(entry, now).count() != 0) {
        visit(entry.key, extras_.rule_of(entry).used(entry.state, now));
      }
    });
  }

  [[nodiscard]] std::size_t heap_bytes() {
    std::size_t bytes =
        table_.capacity() * sizeof(Entry) + index_.heap_bytes() + extras_.heap_bytes();
    table_.for_each([&](Entry& entry) {
      bytes += detail::heap_bytes<A>(entry.state);
      if (const Notes<A>* notes = extras_.notes_of(entry)) bytes += notes->heap_bytes();
      if constexpr (std::same_as<Key, std::string>) {
        if (entry.key.capacity() > std::string{}.capacity()) bytes += entry.key.capacity() + 1;
      }
    });
    return bytes;
  }

 private:
  // The bits of an entry's marks that `KeyExtras` leaves free.
  static constexpr std::uint32_t expires_first = 1;
  static constexpr std::uint32_t postponed = 2;

  /// Puts a key back on the fast path once it has nothing special left.
  void shed_extra(Entry& entry, Duration now) noexcept {
    if (!extras_.is_needless(entry, now)) return;
    counters_.never_before(extras_.blocked_until(entry));
    extras_.release(entry);
  }

  Account<A> account(Entry& entry, const A& rule, Notes<A>& blank, Moment moment) noexcept {
    Notes<A>* notes = extras_.notes_of(entry);
    return {rule, entry.state, notes != nullptr ? *notes : blank, counters_, moment};
  }

  void adopt(Entry& entry, const A& old, const A& rule, Moment moment) {
    Notes<A> blank;
    account(entry, rule, blank, moment).adopt(old);
  }

  [[nodiscard]] State adopted(const Entry& entry, const A& rule, Duration now) {
    State copy = entry.state;
    rule.adopt(copy, extras_.rule_of(entry), now);
    return copy;
  }

  /// Moves a key to a call's rule; or returns false, having run the step to its denial on a copy.
  ///
  /// Adopting rounds usage up, so denials under two rules by turns could keep a key from ever
  /// expiring. Hence they may put off its expiry only once between admissions.
  template <class Step>
  bool change_rule(Entry& entry, const A& rule, Moment moment, const Step& step) {
    const Duration now = moment.now;
    const Duration old_life = time_until_fresh(extras_.rule_of(entry), entry.state, now);
    const bool stays_if_denied =
        !step.is_possible(rule) ||
        ((entry.marks & postponed) != 0 &&
         time_until_fresh(rule, adopted(entry, rule, now), now) > old_life);
    if (stays_if_denied && !inspect(entry, rule, moment, step)) return false;
    extras_.reserve_one();
    adopt(entry, extras_.rule_of(entry), rule, moment);
    extras_.set_rule(entry, rule);
    if (time_until_fresh(rule, entry.state, now) > old_life) entry.marks |= postponed;
    note_earlier_expiry(entry, now);
    return true;
  }

  /// Runs a step that leaves the key's rule as it is, and may end its life sooner.
  template <class Step>
  bool edit(Entry& entry, Moment moment, const Step& step) {
    if (std::same_as<Step, Block>) extras_.add_notes(entry);
    Notes<A> blank;
    const bool result = account(entry, extras_.rule_of(entry), blank, moment).run(step);
    if (time_to_live(entry, moment.now).count() == 0) {
      counters_.never_before(moment.now);
      erase(entry, moment.now);
    } else {
      shed_extra(entry, moment.now);
      note_earlier_expiry(entry, moment.now);
    }
    return result;
  }

  void remove(Entry& entry) noexcept {
    extras_.release(entry);
    table_.erase(entry);
  }

  [[nodiscard]] Duration time_to_live(const Entry& entry, Duration now) noexcept {
    return std::max(time_until_fresh(extras_.rule_of(entry), entry.state, now),
                    Hindrance::block_left(extras_.blocked_until(entry), now));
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

  Counters counters_;
  Table table_;
  KeyExtras<Entry, A> extras_;
  Duration all_live_until_ = Duration::min();  // as the last sweep found
  EarliestTree index_;
};

}  // namespace sluice::detail
