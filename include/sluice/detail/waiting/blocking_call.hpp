#pragma once

#include <optional>
#include <stop_token>
#include <utility>

#include <sluice/detail/base/compiler.hpp>
#include <sluice/detail/waiting/sleeper.hpp>
#include <sluice/detail/waiting/waiting_call.hpp>
#include <sluice/units.hpp>

#if !SLUICE_HAS_THROTTLE
#error "sluice: Throttle needs std::stop_token. With libc++ before 20, pass -fexperimental-library."
#endif

namespace sluice::detail {

/// Waits by putting its thread to sleep.
template <class L, class Amount, class Result>
class BlockingCall final : public WaitingCall<L, Amount, Result> {
  using Base = WaitingCall<L, Amount, Result>;

 public:
  BlockingCall(typename Base::Request request, std::stop_token stop)
      : Base{std::move(request), stop.stop_possible()}, stop_{std::move(stop)} {}
  BlockingCall(const BlockingCall&) = delete;
  BlockingCall& operator=(const BlockingCall&) = delete;

  ~BlockingCall() override {
    if (has_entered_) this->lines().leave(*this);
  }

  Result wait() {
    LinesFor<L>& lines = this->lines();
    if (stop_.stop_requested()) {
      lines.cancel_before_entry(*this);
    } else if (has_entered_ = this->enter(); has_entered_) {
      const std::stop_callback on_stop{stop_, [&] { lines.cancel(*this); }};
      while (const std::optional<Duration> due = lines.poll(*this)) {
        sleeper_.sleep_until(lines.clock(), *due);
      }
    }
    return this->take_result();
  }

 private:
  void notify() noexcept override { sleeper_.wake(); }

  std::stop_token stop_;
  Sleeper sleeper_;
  bool has_entered_ = false;
};

}  // namespace sluice::detail
