#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>

#include <sluice/types/units.hpp>

namespace sluice::detail::redis {

/// How many calls one connection may have in flight. A call that was sent cannot be taken back, so
/// an unlimited backlog would leave the server working only on calls that have timed out. The
/// window holds what the server answers in one round trip plus a third of the remaining timeout.
class SendWindow {
 public:
  /// A reply took `latency`. With it, the server has answered `load` calls in the time `span`.
  struct Sample {
    Duration latency;
    std::size_t load;
    Duration span;
  };

  explicit SendWindow(Duration timeout) noexcept : timeout_{timeout} {}

  void note_reply(const Sample& sample) noexcept {
    const auto load = static_cast<double>(sample.load);
    latency_ = std::max(sample.latency, Duration{1});
    // No narrower window could have made this reply quicker, so it shows the round trip even if
    // that has grown. Otherwise a distant server would keep a busy client's window shut for good.
    round_trip_ = std::min(latency_, load <= smallest ? timeout_ : round_trip_);
    const Duration target = round_trip_ + (timeout_ - round_trip_) / 3;
    // Little's law gives the load at which replies would take the target. A prompt reply only
    // shows that the server can do at least that much, so it never narrows the window.
    const double fitting = load * static_cast<double>(target.count()) /
                           static_cast<double>(std::max(sample.span, latency_).count());
    const double size = std::clamp(fitting, smallest, largest);
    // It is rounded for a prompt reply, or a small window could never grow.
    size_ = latency_ > target ? static_cast<std::size_t>(size)
                              : std::max(size_, static_cast<std::size_t>(std::lround(size)));
  }

  [[nodiscard]] std::size_t size() const noexcept { return size_; }

  /// A call with less time left than this would probably be charged, and yet time out. A new call
  /// always has enough, so one slow reply cannot stop all sending.
  [[nodiscard]] Duration time_needed() const noexcept {
    return std::clamp(latency_ + latency_ / 4, timeout_ / 10, timeout_ * 3 / 4);
  }

 private:
  static constexpr double smallest = 2;
  static constexpr double largest = 16'384;

  Duration timeout_;
  Duration round_trip_{};
  Duration latency_{};
  std::size_t size_ = 64;
};

}  // namespace sluice::detail::redis
