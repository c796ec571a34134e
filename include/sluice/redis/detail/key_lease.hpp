#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <optional>
#include <utility>

#include <sluice/algorithm/detail/each_limit.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/core/detail/outcome.hpp>
#include <sluice/redis/detail/script_request.hpp>
#include <sluice/types/costs.hpp>
#include <sluice/types/decision.hpp>
#include <sluice/types/rate.hpp>
#include <sluice/types/units.hpp>

namespace sluice::detail {

/// Quota of one key that this process has charged ahead, and what the server said of the key then.
///
/// To the server a lease is a permit. The script that renews it refunds what is left, decides the
/// call, and charges the next lease. Only one renewal is under way at a time, so the process never
/// holds more than the slack; other calls meanwhile are decided exactly.
template <class A>
class KeyLease {
  static constexpr std::size_t count = limit_count<A>;
  using Request = ScriptRequest<A>;

 public:
  /// Traffic is counted over this time, and no lease is in force for longer.
  static constexpr Duration period = std::chrono::milliseconds{100};

  KeyLease(const A& rule, Cost slack) : rule_{rule} {
    for_each_rule(rule, [&](const auto& limit, std::size_t index) {
      const Cost hundredth = std::min(limit.capacity(), limit.rate().limit()) / 100;
      largest_[index] = hundredth < smallest_useful ? 0 : std::min(slack, hundredth);
      life_ = std::min(life_, limit.window());
    });
  }

  /// Where it has no answer, it may turn `request` into a renewal.
  std::optional<Summary<count>> answer(Request& request, Duration now) {
    if (!(request.rule == rule_)) {
      end();
      return std::nullopt;
    }
    traffic_.calls = std::min(traffic_.calls + 1, busy_calls);
    for (std::size_t index = 0; index < count; ++index) {
      traffic_.cost[index] = std::min(traffic_.cost[index] + request.costs[index], largest_[index]);
    }
    std::optional<Summary<count>> summary;
    if (is_in_force(now)) summary = decide(request.costs, now - *answered_at_);
    if (!summary && !is_renewing(now) && (is_busy() || holds_quota())) ask_to_renew(request, now);
    return summary;
  }

  void renew(const Request& request, const ScriptAnswer<count>* reply, Duration now) {
    asked_at_.reset();
    if (reply == nullptr || !(request.rule == rule_)) return;
    held_ = reply->leased;
    last_ = reply->summary;
    last_costs_ = request.costs;
    for_each_rule(rule_, [&](const auto& limit, std::size_t index) {
      Duration& wait = last_.limits[index].retry_after;
      wait = reply->next_wait[index];
      // A limit that is used up frees a little quota all the time. Asking for each bit of it would
      // take a script for every few calls, so wait for as long as a whole lease takes to come free.
      if (wait.count() != 0)
        wait = std::max(wait, time_to_free(request.ahead[index], limit.rate()));
    });
    if (!is_ended_) answered_at_ = now;
  }

  /// No call is answered from the lease any more, nor from a renewal that is on its way.
  void end() noexcept {
    answered_at_.reset();
    is_ended_ = true;
  }

  /// The request that gives back what is left. It names no key yet.
  [[nodiscard]] Request take_refund() {
    Request request{ScriptCommand::settle, {}, rule_};
    hand_over(request);
    return request;
  }

  void start_period(Duration elapsed) noexcept {
    earlier_traffic_ = elapsed < 2 * period ? traffic_ : Traffic{};
    traffic_ = {};
  }

  [[nodiscard]] bool holds_quota() const noexcept { return sign_of(held_) > 0; }
  [[nodiscard]] bool is_in_force(Duration now) const { return is_within(answered_at_, life_, now); }
  [[nodiscard]] bool is_needed(Duration now) const {
    return is_busy() || holds_quota() || is_renewing(now);
  }

 private:
  /// A key with fewer calls in a period is quiet, and stays exact.
  static constexpr int busy_calls = 16;
  /// A limit whose leases would be smaller stays exact.
  static constexpr Cost smallest_useful = 10;
  /// A renewal that an exception has cut off never ends, so it is given up after this time.
  static constexpr Duration longest_renewal = std::chrono::seconds{10};

  struct Traffic {
    int calls = 0;
    Costs<count> cost{};
  };

  static bool is_within(std::optional<Duration> start, Duration length, Duration now) {
    return start && now >= *start && saturating_subtract(now, *start) < length;
  }

  [[nodiscard]] Duration time_to_free(Cost cost, Rate rate) const {
    const double share = static_cast<double>(cost) / static_cast<double>(rate.limit());
    return std::min(life_, std::chrono::duration_cast<Duration>(share * rate.window()));
  }

  [[nodiscard]] bool is_busy() const noexcept {
    return traffic_.calls == busy_calls || earlier_traffic_.calls == busy_calls;
  }

  [[nodiscard]] bool is_renewing(Duration now) const {
    return is_within(asked_at_, longest_renewal, now);
  }

  /// Admits what the lease covers, and denies what the server is known to have no room for.
  std::optional<Summary<count>> decide(const Costs<count>& costs, Duration age) {
    Summary<count> summary = aged(last_, age);
    bool is_covered = true;
    bool is_denied = summary.delay.block.count() != 0;
    for (std::size_t index = 0; index < count; ++index) {
      Decision& limit = summary.limits[index];
      const bool fits = costs[index] <= held_[index];
      const bool must_wait =
          costs[index] > held_[index] + limit.remaining && costs[index] >= last_costs_[index];
      const Duration wait = must_wait ? limit.retry_after : Duration{};
      set_verdict(limit, wait.count() == 0 ? Reason::admitted : Reason::over_limit, wait);
      is_covered = is_covered && fits;
      is_denied = is_denied || !limit.allowed;
    }
    if (!is_covered && !is_denied) return std::nullopt;
    for (std::size_t index = 0; index < count; ++index) {
      if (!is_denied) held_[index] -= costs[index];
      summary.limits[index].remaining += held_[index];
    }
    return summary;
  }

  /// It asks for as much as the key has asked for in a period, so leases double while it is hot.
  void ask_to_renew(Request& request, Duration now) {
    request.command = ScriptCommand::lease;
    hand_over(request);
    for (std::size_t index = 0; index < count && is_busy(); ++index) {
      request.ahead[index] = std::max(traffic_.cost[index], earlier_traffic_.cost[index]);
    }
    asked_at_ = now;
    is_ended_ = false;
  }

  void hand_over(Request& request) {
    request.reserved = std::exchange(held_, Costs<count>{});
    request.receipt = last_.receipt;
    answered_at_.reset();
  }

  A rule_;
  Costs<count> largest_{};
  Duration life_ = period;
  Traffic traffic_;
  Traffic earlier_traffic_;

  Costs<count> held_{};
  /// The last renewal's answer. Each `retry_after` in it is for another call of `last_costs_`.
  Summary<count> last_{};
  Costs<count> last_costs_{};
  std::optional<Duration> answered_at_;
  std::optional<Duration> asked_at_;
  bool is_ended_ = false;
};

}  // namespace sluice::detail
