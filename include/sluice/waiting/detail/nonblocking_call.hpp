#pragma once

#include <cstddef>
#include <optional>
#include <utility>

#include <sluice/core/detail/callback_calls.hpp>
#include <sluice/core/permit.hpp>
#include <sluice/types/costs.hpp>
#include <sluice/types/decision.hpp>
#include <sluice/types/units.hpp>
#include <sluice/waiting/detail/pending_reply.hpp>
#include <sluice/waiting/detail/waiting_call.hpp>

namespace sluice::detail {

template <class L>
concept HasCallbackForms = requires(L& limiter, const typename L::Key& key,
                                    void (*done)(Decision)) {
  limiter.try_acquire_async(key, Cost{1}, done);
};

/// A waiting call that asks a remote limiter through its callback forms, and is woken by the reply.
template <class L, class Request, class Result>
class NonblockingCall : public WaitingCall<L, Request, Result> {
  using Base = WaitingCall<L, Request, Result>;
  using Amount = decltype(Request::amount);

 public:
  using Base::Base;

 protected:
  /// After it, no reply wakes this call.
  void abandon_reply() noexcept { reply_.reset(); }

 private:
  std::optional<Decision> ask() final {
    if constexpr (HasCallbackForms<L>) {
      if (!reply_ && this->throttle().clock.is_remote()) send();
      if (reply_) return collect();
    }
    return Base::ask();
  }

  /// There is no callback form of `peek`, so a preview is a call with a cost of 0.
  void send() {
    L& limiter = this->throttle().limiter;
    const auto done = reply_.emplace(*this).callback();
    const Amount amount = this->is_attempt() ? this->amount() : Amount{};
    this->with_arguments(amount, [&](const auto&... arguments) {
      if constexpr (Base::reserves) {
        if (this->is_attempt()) return try_reserve_then(limiter, done, arguments...);
      }
      try_acquire_then(limiter, taking_decision<Amount>(done), arguments...);
    });
  }

  std::optional<Decision> collect() {
    std::optional<Permit<Amount>> permit = reply_->collect();
    if (!permit) return std::nullopt;
    reply_.reset();
    if (!this->is_attempt()) return as_preview(permit->decision());
    return this->keep(std::move(*permit));
  }

  /// The answer to a cost of 0 does not say when the real cost fits, but may show that it never
  /// does.
  [[nodiscard]] Decision as_preview(Decision decision) const noexcept {
    const Cost cost = cost_at(this->amount(), static_cast<std::size_t>(decision.limit_index));
    if (decision.reason == Reason::admitted && cost > decision.limit) {
      decision.allowed = false;
      decision.reason = Reason::invalid_cost;
      decision.retry_after = never;
    }
    return decision;
  }

  std::optional<PendingReply<Permit<Amount>>> reply_;
};

}  // namespace sluice::detail
