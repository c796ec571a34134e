#pragma once

#include <algorithm>
#include <chrono>
#include <memory>
#include <utility>
#include <variant>

#include <sluice/clock/clock.hpp>
#include <sluice/clock/detail/any_clock.hpp>
#include <sluice/clock/steady_clock.hpp>
#include <sluice/upstream/detail/upstream_state.hpp>
#include <sluice/upstream/detail/upstream_wait.hpp>
#include <sluice/upstream/options.hpp>
#include <sluice/upstream/provider.hpp>
#include <sluice/upstream/status.hpp>
#include <sluice/upstream/tokens.hpp>
#include <sluice/upstream/upstream_call.hpp>
#include <sluice/waiting/detail/blocking_call.hpp>
#include <sluice/waiting/wait.hpp>

namespace sluice {

class AsyncUpstream;

/// Keeps a client within the limits that its provider's replies tell, on an account that others may
/// share. It starts no thread, and any thread may make any call. It must outlive its blocked
/// callers.
class Upstream {
 public:
  using Options = UpstreamOptions;

  template <TimeSource C = SteadyClock>
  explicit Upstream(Provider provider, const Options& options = {}, C clock = {})
      : state_{std::make_shared<detail::UpstreamState>(std::move(provider), options,
                                                       detail::share_clock(std::move(clock)))} {}

  template <detail::HasNow C>
  Upstream(Provider provider, C clock) : Upstream{std::move(provider), {}, std::move(clock)} {}

  Upstream(const Upstream&) = delete;  // use a reference or a std::unique_ptr
  Upstream& operator=(const Upstream&) = delete;

  /// Cancels the asynchronous waits that are left.
  ~Upstream() { state_->waits().lines.cancel_all(); }

  /// Waits until a call of about so many tokens may go. One of low priority leaves the last tenth
  /// of each limit to the others.
  UpstreamCall acquire(Tokens estimate = {}, const Wait& how = {}) {
    // Most calls need not wait, and so need no waiter and no deadline.
    if (!how.stop.stop_requested() && !has_waiters(how.priority)) {
      if (UpstreamCall call{*state_, estimate, how.priority}) return call;
    }
    return detail::BlockingCall<detail::UpstreamState, detail::UpstreamRequest, UpstreamCall>{
        state_->waits(), {estimate}, how}
        .wait();
  }

  /// The same at once. It is denied while a caller of at least its priority waits.
  UpstreamCall try_acquire(Tokens estimate = {}, Priority priority = Priority::normal) {
    if (!has_waiters(priority)) return {*state_, estimate, priority};
    Decision denial = state_->judge(estimate, priority, nullptr);
    if (denial) denial = {.limit = denial.limit, .retry_after = std::chrono::seconds{1}};
    return UpstreamCall{denial};
  }

  [[nodiscard]] UpstreamStatus status() const {
    UpstreamStatus status = state_->status();
    status.waiting = state_->waits().lines.size();
    return status;
  }

 private:
  friend AsyncUpstream;

  [[nodiscard]] bool has_waiters(Priority priority) const {
    return state_->waits().lines.has_waiters(0, std::monostate{}, priority);
  }

  [[nodiscard]] std::shared_ptr<detail::UpstreamState::Waits> waits() const noexcept {
    return {state_, &state_->waits()};
  }

  std::shared_ptr<detail::UpstreamState> state_;
};

}  // namespace sluice
