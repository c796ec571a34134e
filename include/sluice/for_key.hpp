#pragma once

#include <utility>

#include <sluice/decision.hpp>
#include <sluice/limiter.hpp>
#include <sluice/permit.hpp>
#include <sluice/units.hpp>

namespace sluice {

/// One key of a keyed limiter, as a limiter. It refers to that limiter, and copies the key as it is
/// given: a `string_view` stays a view.
template <class Key, PerKeyLimiter<Key> L>
class ForKey {
 public:
  ForKey(L& limiter, Key key) : limiter_{&limiter}, key_{std::move(key)} {}

  [[nodiscard]] bool allow() const { return limiter_->allow(key_); }

  template <WholeNumber N>
  [[nodiscard]] bool allow_n(N cost) const {
    return limiter_->allow_n(key_, cost);
  }

  template <WholeNumber N = Cost>
  Decision try_acquire(N cost = 1) const {
    return limiter_->try_acquire(key_, cost);
  }

  template <WholeNumber N = Cost>
  Decision peek(N cost = 1) const {
    return limiter_->peek(key_, cost);
  }

  template <WholeNumber N = Cost>
  Permit<> try_reserve(N cost = 1) const {
    return limiter_->try_reserve(key_, cost);
  }

 private:
  L* limiter_;
  Key key_;
};

template <class L, class Key>
ForKey(L&, Key) -> ForKey<Key, L>;

}  // namespace sluice
