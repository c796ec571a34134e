#pragma once

#include <sluice/base/needs_cpp20.hpp>

#include <span>
#include <utility>

#include <sluice/base/exceptions.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/base/wide.hpp>
#include <sluice/policy/applied_limit.hpp>
#include <sluice/policy/config.hpp>
#include <sluice/policy/detail/check.hpp>
#include <sluice/types/decision.hpp>
#include <sluice/types/request_outcome.hpp>

namespace sluice {
namespace detail {
struct PolicyAccess;
}

/// A policy's verdict on one request. Keep it while the request is served: it holds the in-flight
/// slots until it is dropped. It must not outlive its policy, and serves one thread at a time.
class [[nodiscard]] Admission {
 public:
  /// Not admitted.
  Admission() noexcept { check_.is_denied = true; }

  /// For `Policy`.
  explicit Admission(detail::Check&& check) noexcept : check_{std::move(check)} {}

  Admission(Admission&& other) noexcept : check_{std::move(other.check_)} {
    other.check_.is_denied = true;
    other.check_.is_exempt = false;
  }

  Admission& operator=(Admission&& other) noexcept {
    Admission taken{std::move(other)};
    std::swap(check_, taken.check_);
    return *this;
  }

  /// A request that was never settled, as when its handler throws, has failed.
  ~Admission() {
    if (!check_.charges.empty()) detail::try_quietly([&] { settle(RequestOutcome::failure); });
  }

  /// Whether to serve the request.
  explicit operator bool() const& noexcept { return !check_.is_denied; }
  /// `if (policy.check(request)) serve();` would free the slots before the request is served.
  explicit operator bool() const&& = delete;  // keep it: if (auto admission = policy.check(...))

  [[nodiscard]] bool is_exempt() const noexcept { return check_.is_exempt; }

  /// Every limit that the request met, shadow limits too, in the policy's order.
  [[nodiscard]] std::span<const AppliedLimit> limits() const noexcept { return check_.limits; }

  /// Of a denial, the limit with the longest wait. Otherwise the one with the least share left, or
  /// null if none applied. It is never a shadow limit.
  [[nodiscard]] const AppliedLimit* binding() const noexcept {
    const AppliedLimit* tightest = nullptr;
    for (const AppliedLimit& applied : check_.limits) {
      if (applied.limit->shadow || (applied.decision && applied.limit->in_flight == auto_in_flight))
        continue;
      if (tightest == nullptr || is_tighter(applied.decision, tightest->decision)) {
        tightest = &applied;
      }
    }
    return tightest;
  }

  /// That of the binding limit, whose place in `PolicyConfig::limits` is its `limit_index`.
  [[nodiscard]] Decision decision() const noexcept {
    if (const AppliedLimit* applied = binding()) return applied->decision;
    return check_.is_denied ? Decision{} : Decision{.allowed = true, .reason = Reason::admitted};
  }

  /// Gives the cost back to each limit whose `count` leaves this outcome out. It does not wait for
  /// Redis, and a second call does nothing.
  void settle(RequestOutcome outcome) {
    const Counted counted =
        outcome == RequestOutcome::success ? Counted::successes : Counted::failures;
    for (detail::Check::OpenCharge& charge : std::exchange(check_.charges, {})) {
      check_.settle(charge, charge.applied->limit->count == counted);
    }
  }

  /// As `Slot::mark_overloaded`, for a limit with `auto_in_flight`.
  void mark_overloaded() noexcept {
    for (Slot& slot : check_.slots) {
      slot.mark_overloaded();
    }
  }

 private:
  friend detail::PolicyAccess;

  /// An admission by a full table or a failed store says nothing of the client's quota.
  static bool is_tighter(const Decision& one, const Decision& other) noexcept {
    if (one.allowed != other.allowed) return !one.allowed;
    if (!one.allowed) return one.retry_after > other.retry_after;
    const bool is_counted = one.reason == Reason::admitted;
    if (is_counted != (other.reason == Reason::admitted)) return is_counted;
    return detail::multiply(detail::as_unsigned(one.remaining), detail::as_unsigned(other.limit)) <
           detail::multiply(detail::as_unsigned(other.remaining), detail::as_unsigned(one.limit));
  }

  detail::Check check_;
};

}  // namespace sluice
