#pragma once

#include <optional>
#include <tuple>

#include <sluice/core/detail/callback_calls.hpp>
#include <sluice/core/permit.hpp>
#include <sluice/types/decision.hpp>

// A limiter's calls as the `Call` of a CallbackOperation. They differ in what cancellation can do
// once a script may have run.
namespace sluice::detail {

template <class L, class... Arguments>
struct AcquireCall {
  using Reply = Decision;

  template <class Done>
  void send(const Done& done) const {
    std::apply([&](const auto&... each) { try_acquire_then(*limiter, done, each...); }, arguments);
  }

  /// Such a charge cannot be taken back, so the caller has to learn whether it was made.
  static void on_cancellation(std::optional<Reply>& reply) noexcept {
    if (reply && !reply->allowed) reply->reason = Reason::cancelled;
  }

  static Reply finish(Reply reply) noexcept { return reply; }

  L* limiter;
  std::tuple<Arguments...> arguments;
};

template <class Amount, class L, class... Arguments>
struct ReserveCall {
  using Reply = Permit<Amount>;

  template <class Done>
  void send(const Done& done) const {
    std::apply([&](const auto&... each) { try_reserve_then(*limiter, done, each...); }, arguments);
  }

  /// A permit that comes later is refunded by the `PendingReply`.
  static void on_cancellation(std::optional<Reply>& reply) noexcept {
    if (!reply) reply.emplace(Decision{.reason = Reason::cancelled}, nullptr);
  }

  static Reply finish(Reply reply) noexcept { return reply; }

  L* limiter;
  std::tuple<Arguments...> arguments;
};

template <class Amount>
struct SettleCall {
  using Reply = bool;

  template <class Done>
  void send(const Done& done) const {
    permit->settle_async(actual, done);
  }

  /// The settlement goes on. As after a lost reply, false says that it is not known to be recorded.
  static void on_cancellation(std::optional<Reply>& reply) noexcept {
    if (!reply) reply = false;
  }

  static Reply finish(Reply reply) noexcept { return reply; }

  Permit<Amount>* permit;
  Amount actual;
};

}  // namespace sluice::detail
