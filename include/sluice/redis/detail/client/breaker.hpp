#pragma once

#include <optional>

#include <sluice/redis/detail/client/time.hpp>
#include <sluice/types/units.hpp>

namespace sluice::detail::redis {

/// Keeps calls from each waiting out a server that does not answer. Only slow failures trip it: a
/// refused connection costs little, and trying again lets the first call after a restart work.
class Breaker {
 public:
  Breaker(Duration pause, Duration command_timeout) noexcept
      : pause_{pause}, command_timeout_{command_timeout} {}

  /// After the pause one call is let through, and the others stay out until it has ended.
  bool try_enter(Time time) noexcept {
    if (!barred_until_) return true;
    if (time < *barred_until_) return false;
    barred_until_ = time + command_timeout_;
    return true;
  }

  /// One late reply proves nothing, however many calls were behind it. The server is down only if a
  /// call that was sent after the first timeout gets no reply either. True if that is so now.
  bool note_timeout(Time sent_at, Time time) noexcept {
    if (!first_timeout_) first_timeout_ = time;
    if (sent_at < *first_timeout_) return false;
    trip(time);
    return true;
  }

  void trip(Time time) noexcept {
    barred_until_ = time + pause_;
    if (!first_timeout_) first_timeout_ = time;
  }

  /// Any sign of life ends the pause, even a reply that nobody waits for any more.
  void reset() noexcept {
    barred_until_.reset();
    first_timeout_.reset();
  }

  [[nodiscard]] bool is_tripped() const noexcept { return barred_until_.has_value(); }

 private:
  Duration pause_;
  Duration command_timeout_;
  std::optional<Time> first_timeout_;
  std::optional<Time> barred_until_;
};

}  // namespace sluice::detail::redis
