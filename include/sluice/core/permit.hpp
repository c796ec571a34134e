#pragma once

#include <concepts>
#include <memory>
#include <utility>

#include <sluice/base/callback.hpp>
#include <sluice/base/explain.hpp>
#include <sluice/types/costs.hpp>
#include <sluice/types/decision.hpp>
#include <sluice/types/units.hpp>

namespace sluice {
namespace detail {

template <class N, class Amount>
concept Settles =
    holds_or_explain(std::same_as<AmountOf<N>, Amount>,
                     "sluice: settle a permit as it was reserved: with one integer, or with "
                     "one for each limit, as in {1, tokens}.");

}  // namespace detail

template <class Amount>
class Permit;

/// A limiter's side of a permit, which only the author of a limiter needs. Destroying it unsettled
/// keeps the charge.
template <class Amount>
class Reservation {
 public:
  Reservation() = default;
  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;
  virtual ~Reservation() = default;

  /// The cost is not negative. It is called again only if it threw.
  virtual bool settle(const Amount& actual) = 0;

 private:
  friend class Permit<Amount>;

  /// For a limiter that need not wait. The reservation is destroyed as soon as this returns.
  virtual void settle_then(const Amount& actual, const detail::Callback<bool>& done) {
    done(settle(actual));
  }
};

/// A charge that can be corrected once. `Amount` is `Cost`, or `Costs` if the charge was a list.
/// Dropping a permit keeps its charge. It must not outlive its limiter, and serves one thread at a
/// time.
template <class Amount = Cost>
class [[nodiscard]] Permit {
 public:
  /// Not admitted, and with nothing to settle.
  Permit() = default;

  /// For limiters. A denial keeps no reservation.
  Permit(const Decision& decision, std::unique_ptr<Reservation<Amount>> reservation) noexcept
      : decision_{decision}, reservation_{decision ? std::move(reservation) : nullptr} {}

  Permit(Permit&& other) noexcept
      : decision_{std::exchange(other.decision_, {})},
        reservation_{std::move(other.reservation_)} {}

  Permit& operator=(Permit&& other) noexcept {
    decision_ = std::exchange(other.decision_, {});
    reservation_ = std::move(other.reservation_);
    return *this;
  }

  ~Permit() = default;

  /// Whether the call was admitted.
  explicit operator bool() const noexcept { return decision_.allowed; }

  [[nodiscard]] Decision decision() const noexcept { return decision_; }

  /// Whether it was admitted, and is not yet settled.
  [[nodiscard]] bool is_open() const noexcept { return reservation_ != nullptr; }

  /// Corrects the charge to `actual`. Less goes back to where it was charged, if that still counts.
  /// More is charged now, even past the limit.
  ///
  /// False if the permit is not open, or the limiter could not record it: a full table, a store
  /// that failed. A negative cost is refused too, and leaves the permit open.
  template <class N = Amount>
  bool settle(N actual) requires detail::Settles<N, Amount> {
    const Amount amount = detail::to_amount(actual);
    if (!is_open() || detail::sign_of(amount) < 0) return false;
    const bool is_recorded = reservation_->settle(amount);
    reservation_.reset();
    return is_recorded;
  }

  /// As `settle`, but it does not wait for Redis. `done` gets the result exactly once: on a thread
  /// of the Redis client, or inside this call where there is nothing to wait for. The permit is
  /// closed by then, and need not outlive the call.
  template <class N = Amount, std::invocable<bool> Done>
  void settle_async(N actual, Done done) requires detail::Settles<N, Amount> {
    const Amount amount = detail::to_amount(actual);
    const detail::Callback<bool> callback{std::move(done)};
    if (!is_open() || detail::sign_of(amount) < 0) return callback(false);
    // The callback may destroy this permit, so no member is used once it can have run.
    std::exchange(reservation_, nullptr)->settle_then(amount, callback);
  }

  /// Settles at 0.
  bool refund() { return settle(Amount{}); }

 private:
  Decision decision_;
  std::unique_ptr<Reservation<Amount>> reservation_;
};

/// The permit for a cost of type `N`: `Permit<>` for any integer, else `Permit<Costs<count>>`.
template <class N>
using PermitFor = Permit<detail::AmountOf<N>>;

}  // namespace sluice
