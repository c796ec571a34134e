#pragma once

#include <concepts>
#include <cstddef>
#include <limits>
#include <utility>

#include <sluice/base/refuse.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/clock/clock.hpp>
#include <sluice/clock/detail/any_clock.hpp>
#include <sluice/clock/steady_clock.hpp>
#include <sluice/concurrency/adaptive.hpp>
#include <sluice/concurrency/detail/concurrency_calls.hpp>
#include <sluice/concurrency/detail/concurrency_state.hpp>
#include <sluice/concurrency/detail/in_flight_counter.hpp>
#include <sluice/concurrency/detail/in_flight_table.hpp>
#include <sluice/concurrency/slot.hpp>
#include <sluice/keyed/detail/key_hash.hpp>
#include <sluice/keyed/seeded_hash.hpp>
#include <sluice/types/units.hpp>

namespace sluice {

struct ConcurrencyLimiterOptions {
  /// The most callers that wait at once. Another is denied with `Reason::queue_full`.
  std::size_t max_waiters = std::numeric_limits<std::size_t>::max();
};

struct KeyedConcurrencyLimiterOptions {
  /// The most keys with calls in flight. Another is denied with `Reason::table_full`, or waits.
  std::size_t max_keys = 1'000'000;
  /// The most callers that wait at once for one key.
  std::size_t max_waiters = std::numeric_limits<std::size_t>::max();
};

namespace detail {

/// The constructor is a template's, so that a program which makes no such limiter compiles none.
template <class Counter>
class UnkeyedConcurrency : public ConcurrencyCalls<ConcurrencyState<Counter, SeededHash>> {
 public:
  using Options = ConcurrencyLimiterOptions;

  /// The clock serves timeouts alone.
  template <WholeNumber N, TimeSource C = SteadyClock>
  explicit UnkeyedConcurrency(N units, const Options& options = {}, C clock = {})
      : UnkeyedConcurrency::ConcurrencyCalls{std::in_place, to_cost(units), options.max_waiters,
                                             share_clock(std::move(clock)), SeededHash{}} {}

  /// A limit that finds its own size. Each slot times itself on the clock.
  template <TimeSource C = SteadyClock>
  explicit UnkeyedConcurrency(const Adaptive& bounds, const Options& options = {}, C clock = {})
      : UnkeyedConcurrency{1, options, std::move(clock)} {
    this->state_->adapt(bounds);
  }

  template <HasNow C>
  UnkeyedConcurrency(const Adaptive& bounds, C clock)
      : UnkeyedConcurrency{bounds, {}, std::move(clock)} {}
};

template <class K, class Hash>
using KeyedConcurrency =
    ConcurrencyCalls<ConcurrencyState<InFlightTable<K, KeyView<K, Hash>>, Hash>, KeyView<K, Hash>>;

}  // namespace detail

/// At most so many units in flight at once: `ConcurrencyLimiter uploads{20}`, or as many as the
/// service can take: `ConcurrencyLimiter work{Adaptive{}}`. Any thread may make
/// any call. It must outlive its blocked callers, and its end cancels the asynchronous waits.
///
/// `try_enter`, `enter` and its other calls are in `ConcurrencyCalls`.
class ConcurrencyLimiter : public detail::UnkeyedConcurrency<detail::InFlightCounter> {
 public:
  using UnkeyedConcurrency::UnkeyedConcurrency;

  ConcurrencyLimiter(const ConcurrencyLimiter&) = delete;  // use a reference or a std::unique_ptr
  ConcurrencyLimiter& operator=(const ConcurrencyLimiter&) = delete;
};

/// The same for each key, which every call takes first. A key with nothing in flight takes no
/// memory.
template <std::equality_comparable K, detail::HashFor<K> Hash = SeededHash>
class KeyedConcurrencyLimiter : public detail::KeyedConcurrency<K, Hash> {
  static_assert(!detail::borrows_text<K>,
                "sluice: a KeyedConcurrencyLimiter owns its keys. Use std::string; calls take a "
                "string_view.");

 public:
  using Key = K;
  /// How calls take a key: a `std::string_view` for a string, else a `const Key&`.
  using KeyView = detail::KeyView<K, Hash>;
  using Options = KeyedConcurrencyLimiterOptions;

  /// The clock serves timeouts alone.
  template <WholeNumber N, TimeSource C = SteadyClock>
  explicit KeyedConcurrencyLimiter(N units, const Options& options = {}, C clock = {},
                                   Hash hash = {})
      : KeyedConcurrencyLimiter::ConcurrencyCalls{
            std::in_place,       detail::to_cost(units),
            options.max_waiters, detail::share_clock(std::move(clock)),
            std::move(hash),     checked_max_keys(options.max_keys)} {}

  /// The keys that have calls in flight.
  [[nodiscard]] std::size_t size() const noexcept { return this->state_->counts().size(); }

 private:
  static std::size_t checked_max_keys(std::size_t max_keys) {
    detail::Range<Cost>{"max_keys", 1, detail::max_cost}.require(detail::to_cost(max_keys));
    return max_keys;
  }
};

}  // namespace sluice
