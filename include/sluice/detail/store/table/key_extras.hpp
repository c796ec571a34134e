#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include <sluice/algorithm/algorithm.hpp>
#include <sluice/detail/operation/account.hpp>
#include <sluice/detail/store/table/pool.hpp>
#include <sluice/units.hpp>

namespace sluice::detail {

/// What few keys of a shard have, and so lies outside the slots: a rule of their own, and notes.
/// An entry names its extra by a number in its marks, above the two lowest bits.
template <class Entry, class A>
class KeyExtras {
 public:
  explicit KeyExtras(const A& default_rule) : default_rule_{default_rule} {}

  [[nodiscard]] const A& default_rule() const noexcept { return default_rule_; }
  void set_default_rule(const A& rule) { default_rule_ = rule; }

  [[nodiscard]] bool is_default(const A& rule) const {
    if constexpr (AdjustableAlgorithm<A>) {
      return rule == default_rule_;
    } else {
      return true;
    }
  }

  [[nodiscard]] bool has_own_rule(const Entry& entry) noexcept {
    const Extra* extra = find(entry);
    return extra != nullptr && extra->rule;
  }

  [[nodiscard]] const A& rule_of(const Entry& entry) noexcept {
    return has_own_rule(entry) ? *find(entry)->rule : default_rule_;
  }

  /// It may move the other extras.
  void set_rule(Entry& entry, const A& rule) {
    if (!is_default(rule)) {
      add(entry).rule = rule;
    } else if (Extra* extra = find(entry)) {
      extra->rule.reset();
    }
  }

  /// Null if the entry has no extra.
  [[nodiscard]] Notes<A>* notes_of(const Entry& entry) noexcept {
    Extra* extra = find(entry);
    return extra != nullptr ? &extra->notes : nullptr;
  }

  /// The entry's notes, blank if it had none. It may move the other extras.
  Notes<A>& add_notes(Entry& entry) { return add(entry).notes; }

  [[nodiscard]] Duration blocked_until(const Entry& entry) noexcept {
    const Extra* extra = find(entry);
    return extra != nullptr ? extra->notes.blocked_until : Duration::min();
  }

  /// Whether the entry has an extra with nothing left in it.
  [[nodiscard]] bool is_needless(const Entry& entry, Duration now) noexcept {
    const Extra* extra = find(entry);
    return extra != nullptr && !extra->rule && extra->notes.is_blank(now);
  }

  /// After this, giving one entry an extra cannot fail.
  void reserve_one() { pool_.reserve_one(); }

  void release(Entry& entry) noexcept {
    if (number_of(entry) != 0) pool_.release(number_of(entry));
    set_number(entry, 0);
  }

  /// For a shard that has dropped all its entries.
  void clear() noexcept { pool_ = {}; }

  /// Frees all but the extras of this table's entries.
  template <class Table>
  void compact(Table& table) {
    std::size_t count = 0;
    table.for_each([&](Entry& entry) { count += number_of(entry) != 0 ? 1U : 0U; });
    Pool<Extra> kept;
    kept.reserve(count);
    table.for_each([&](Entry& entry) {
      if (number_of(entry) == 0) return;
      kept.reserve_one();
      const std::uint32_t number = kept.acquire();
      kept[number] = std::move(pool_[number_of(entry)]);
      set_number(entry, number);
    });
    pool_ = std::move(kept);
  }

  /// Without what the notes hold.
  [[nodiscard]] std::size_t heap_bytes() const noexcept { return pool_.heap_bytes(); }

 private:
  struct Extra {
    std::optional<A> rule;
    Notes<A> notes;
  };

  static constexpr int free_bits = 2;

  static std::uint32_t number_of(const Entry& entry) noexcept { return entry.marks >> free_bits; }

  static void set_number(Entry& entry, std::uint32_t number) noexcept {
    entry.marks = number << free_bits | (entry.marks & ((1U << free_bits) - 1));
  }

  [[nodiscard]] Extra* find(const Entry& entry) noexcept {
    return number_of(entry) == 0 ? nullptr : &pool_[number_of(entry)];
  }

  Extra& add(Entry& entry) {
    if (number_of(entry) == 0) {
      pool_.reserve_one();
      set_number(entry, pool_.acquire());
    }
    return pool_[number_of(entry)];
  }

  A default_rule_;
  Pool<Extra> pool_;
};

}  // namespace sluice::detail
