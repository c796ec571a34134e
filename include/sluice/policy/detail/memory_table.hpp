#pragma once

#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>

#include <sluice/algorithm/any_algorithm.hpp>
#include <sluice/algorithm/sliding_window.hpp>
#include <sluice/keyed_limiter.hpp>
#include <sluice/policy/config.hpp>
#include <sluice/policy/detail/local_table.hpp>
#include <sluice/policy/detail/policy_clock.hpp>
#include <sluice/policy/detail/tally.hpp>
#include <sluice/units.hpp>

namespace sluice::detail {

class MemoryTable : public LocalTable {
 public:
  /// Whether other keys may take the last places during a check. Each group of threads runs one
  /// check at a time.
  [[nodiscard]] virtual bool is_crowded() const noexcept = 0;

  virtual void reconfigure(const AnyAlgorithm& rule) = 0;

  /// In the other table, usage counts as if it were all spent now. Where that table is too small,
  /// blocked keys come first, and the keys that are left over are forgotten.
  virtual void copy_usage_to(MemoryTable& other) const = 0;

  /// It does nothing in a full table, where the usage would go to the limit that new keys share.
  virtual void add_key(std::string_view key, const KeyUsage<1>& usage) = 0;
};

/// Null for another algorithm.
inline const SlidingWindow* sliding_window_in(const AnyAlgorithm& rule) {
  return rule.visit([]<class A>([[maybe_unused]] const A& chosen) -> const SlidingWindow* {
    if constexpr (std::same_as<A, SlidingWindow>) {
      return &chosen;
    } else {
      return nullptr;
    }
  });
}

/// `A` is `AnyAlgorithm`, or the default, `SlidingWindow`, which by its own type is faster and
/// smaller.
template <class A>
class MemoryTableOf final
    : public LocalTableOf<KeyedLimiter<std::string, A, PolicyClock>, MemoryTable> {
 public:
  MemoryTableOf(const PolicyLimit& limit, const PolicyClock& clock)
      : MemoryTableOf::LocalTableOf{typed(*limit.rate),
                                    KeyedLimiterOptions<A>{.max_keys = max_keys_of(limit),
                                                           .when_full = limit.when_full,
                                                           .keep_idle = limit.keep_idle},
                                    clock},
        max_keys_{max_keys_of(limit)} {}

  [[nodiscard]] bool is_crowded() const noexcept override {
    return this->limiter_.size() + thread_group_count >= max_keys_;
  }

  void reconfigure(const AnyAlgorithm& rule) override { this->limiter_.reconfigure(typed(rule)); }

  void copy_usage_to(MemoryTable& other) const override {
    // On a clock that stands still no block ends between the two passes.
    const PolicyClock::Pause pause;
    for (const bool is_blocked : {true, false}) {
      this->limiter_.for_each_usage([&](const std::string& key, const KeyUsage<1>& usage) {
        if ((usage.blocked_for > Duration{}) == is_blocked) other.add_key(key, usage);
      });
    }
  }

  void add_key(std::string_view key, const KeyUsage<1>& usage) override {
    if (this->limiter_.size() >= max_keys_) return;
    this->limiter_.charge(key, usage.used[0]);
    this->limiter_.block_for(key, usage.blocked_for);
  }

 private:
  static const A& typed(const AnyAlgorithm& rule) {
    if constexpr (std::same_as<A, SlidingWindow>) {
      return *sliding_window_in(rule);
    } else {
      return rule;
    }
  }

  static std::size_t max_keys_of(const PolicyLimit& limit) noexcept {
    return limit.max_keys.value_or(KeyedLimiterOptions<A>{}.max_keys);
  }

  std::size_t max_keys_;
};

}  // namespace sluice::detail
