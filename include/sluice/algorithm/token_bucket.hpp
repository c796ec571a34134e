#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include <sluice/algorithm/detail/identity.hpp>
#include <sluice/algorithm/refund.hpp>
#include <sluice/base/compiler.hpp>
#include <sluice/base/refuse.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/base/wide.hpp>
#include <sluice/types/rate.hpp>
#include <sluice/types/units.hpp>

namespace sluice {

struct TokenBucketOptions {
  /// How many tokens the bucket holds. By default, the rate's limit.
  std::optional<Cost> burst{};
};

/// A bucket that starts full and refills continuously at the rate.
///
/// It counts in drops: a token is `window` drops and a nanosecond refills `limit` drops. Both are
/// whole numbers, so nothing is ever rounded, and a verdict needs no division.
class TokenBucket {
 public:
  using Options = TokenBucketOptions;

  /// When the bucket is full again, as the drops refilled since the earliest clock reading.
  struct State {
    Drops full_at = 0;
  };

  struct Identity {
    static constexpr std::uint8_t stored_number = 5;
    static constexpr std::array<std::string_view, 1> names{"token_bucket"};

    static constexpr TokenBucket make(std::string_view /*name*/, Rate rate,
                                      const AnyAlgorithmOptions& options) {
      return {rate, {options.burst}};
    }
    static constexpr detail::StoredOptions stored_options(const TokenBucket& rule) {
      return {.count = rule.capacity()};
    }
    static constexpr TokenBucket restore(Rate rate, const detail::StoredOptions& stored) {
      return {rate, {stored.count}};
    }
  };

  constexpr TokenBucket(Rate rate, Options options = {})
      : rate_{rate}, burst_{options.burst.value_or(rate.limit())} {
    if (burst_ != rate.limit()) bursts(rate).require(burst_);
  }

  [[nodiscard]] constexpr Rate rate() const noexcept { return rate_; }
  [[nodiscard]] constexpr Options options() const noexcept { return {.burst = burst_}; }
  [[nodiscard]] constexpr Cost capacity() const noexcept { return burst_; }
  [[nodiscard]] constexpr Duration window() const noexcept { return rate_.window(); }

  SLUICE_INLINE constexpr bool try_charge(State& state, Duration now, Cost cost) const noexcept {
    const Drops present = refilled_by(now);
    if (state.full_at <= present) {
      state.full_at = present + drops(cost);
      return true;
    }
    const Drops full_at = state.full_at + drops(cost);
    if (full_at > present + drops(burst_)) return false;
    state.full_at = full_at;
    return true;
  }

  constexpr void charge(State& state, Duration now, Cost cost) const noexcept {
    state.full_at = refilled_by(now) + depth(state, now) + drops(cost);
  }

  static constexpr bool refund(State& state, Duration /*now*/, const Refund& refund) noexcept {
    state.full_at = state.full_at - refund.drops;
    return refund.drops != 0;
  }

  /// The missing drops.
  [[nodiscard]] constexpr Drops depth(const State& state, Duration now) const noexcept {
    const Drops present = refilled_by(now);
    return state.full_at > present ? state.full_at - present : 0;
  }

  /// Whether more is missing than the bucket holds, as it seems to a reading that is stale.
  [[nodiscard]] constexpr bool is_overdrawn(const State& state, Duration now) const noexcept {
    return state.full_at > refilled_by(now) + drops(burst_);
  }

  /// The missing tokens, rounded up.
  [[nodiscard]] constexpr Cost used(const State& state, Duration now) const noexcept {
    return detail::divide_up(depth(state, now), detail::as_unsigned(window()));
  }

  [[nodiscard]] constexpr Duration wait(const State& state, Duration now,
                                        Cost cost) const noexcept {
    const Drops lack = depth(state, now);
    const Drops room = drops(burst_ - cost);
    if (lack <= room) return {};
    return Duration{detail::divide_up(lack - room, detail::as_unsigned(rate_.limit()))};
  }

  /// The missing tokens stay missing, fractions too, even if they are more than the new burst.
  constexpr void adopt(State& state, const TokenBucket& old, Duration now) const noexcept {
    const std::uint64_t old_token = detail::as_unsigned(old.window());
    const Drops lack = std::min(old.depth(state, now), old.drops(detail::max_usage));
    state.full_at = refilled_by(now) +
                    detail::rescale(lack, old_token, detail::as_unsigned(window()), old_token - 1);
  }

  constexpr void move_back(State& state, Duration from, Duration to) const noexcept {
    state.full_at = refilled_by(to) + depth(state, from);
  }

  friend constexpr bool operator==(const TokenBucket&, const TokenBucket&) noexcept = default;

 private:
  static constexpr detail::Range<Cost> bursts(Rate rate) noexcept {
    const Cost refillable = detail::divide_down(
        detail::multiply(detail::as_unsigned(rate.limit()), detail::as_unsigned(Rate::max_window)),
        detail::as_unsigned(rate.window()));
    if (refillable >= Rate::max_limit) return {"the burst", 1, Rate::max_limit};
    return {"the burst, which must refill within 3653 days,", 1, refillable};
  }

  [[nodiscard]] constexpr Drops drops(Cost tokens) const noexcept {
    return detail::multiply(detail::as_unsigned(tokens), detail::as_unsigned(window()));
  }

  /// Below 2^114 at any reading, which leaves room to add any number of tokens.
  [[nodiscard]] constexpr Drops refilled_by(Duration now) const noexcept {
    const std::uint64_t age = detail::as_unsigned(now) - detail::as_unsigned(Duration::min());
    return detail::multiply(age, detail::as_unsigned(rate_.limit()));
  }

  Rate rate_;
  Cost burst_;
};

}  // namespace sluice
