#pragma once

#include <chrono>
#include <cstddef>
#include <optional>

#include <sluice/redis/detail/client/call.hpp>
#include <sluice/redis/detail/client/cluster.hpp>
#include <sluice/redis/detail/client/hiredis.hpp>
#include <sluice/redis/detail/client/time.hpp>
#include <sluice/redis/detail/client/url.hpp>

namespace sluice::detail::redis {

/// Reads the reply to SENTINEL GET-MASTER-ADDR-BY-NAME.
inline std::optional<Address> parse_primary(const redisReply& reply, const Address& speaker) {
  if (reply.elements != 2) return std::nullopt;
  const int port = parse_number(text_of(*reply.element[1]), 1, highest_port).value_or(0);
  return announced_address(text_of(*reply.element[0]), port, speaker);
}

/// Decides when to ask which Sentinel for the primary. It asks now and then even while all is well,
/// because a primary that has been replaced may go on taking writes that will be lost.
class SentinelSchedule {
 public:
  /// The Sentinels are the servers from 0 to `count` - 1.
  explicit SentinelSchedule(std::size_t count) noexcept : count_{count}, current_{count - 1} {}

  /// An idle client asks nothing.
  void note_call(Time time) noexcept { is_due_ |= time >= asked_at_ + check_interval; }

  /// The Sentinel to ask now, if any. It is urgent while calls wait for the answer.
  std::optional<ServerId> next_to_ask(bool is_urgent, Time time) noexcept {
    if (!is_due_ && !(is_urgent && time >= next_urgent_time())) return std::nullopt;
    // When its primary has failed, a Sentinel may be the one that is out of date.
    if (is_urgent || !has_answered_) current_ = (current_ + 1) % count_;
    is_due_ = false;
    has_answered_ = false;
    is_waiting_ = true;
    asked_at_ = time;
    return current_;
  }

  void note_answer(ServerId sentinel) noexcept {
    current_ = sentinel;
    has_answered_ = true;
    is_waiting_ = false;
    failures_ = 0;
  }

  /// True if as many have failed in a row as there are Sentinels.
  bool note_failure(ServerId sentinel) noexcept {
    if (sentinel == current_) is_waiting_ = false;
    failures_ = (failures_ + 1) % count_;
    return failures_ == 0;
  }

  /// A slow Sentinel does not hold up the calls: soon the next one is asked as well.
  [[nodiscard]] Time next_urgent_time() const noexcept {
    return is_waiting_ ? asked_at_ + patience : asked_at_;
  }

  [[nodiscard]] bool is_due() const noexcept { return is_due_; }

 private:
  static constexpr std::chrono::milliseconds check_interval{250};
  static constexpr std::chrono::milliseconds patience{50};

  std::size_t count_;
  ServerId current_;
  std::size_t failures_ = 0;
  Time asked_at_ = Time::min();
  bool is_due_ = false;
  bool has_answered_ = false;
  bool is_waiting_ = false;
};

}  // namespace sluice::detail::redis
