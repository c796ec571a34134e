#pragma once

#include <algorithm>
#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include <sluice/base/ascii.hpp>
#include <sluice/base/refuse.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/clock/detail/any_clock.hpp>
#include <sluice/upstream/detail/account_view.hpp>
#include <sluice/upstream/detail/own_limits.hpp>
#include <sluice/upstream/detail/reply.hpp>
#include <sluice/upstream/options.hpp>
#include <sluice/upstream/provider.hpp>
#include <sluice/waiting/detail/throttle_state.hpp>

namespace sluice::detail {

/// What an `Upstream` shares with its calls and its waits, which may end later. Locks are taken in
/// this order: the lines', its own.
class UpstreamState : public std::enable_shared_from_this<UpstreamState> {
 public:
  using Waits = ThrottleState<UpstreamState>;

  /// What a call that was let go holds.
  struct Ticket {
    Flight flight{};
    OwnLimits::Permits permits{};
  };

  UpstreamState(Provider provider, const UpstreamOptions& options,
                std::shared_ptr<const AnyClock> clock)
      : provider_{checked(std::move(provider), options)},
        clock_{std::move(clock)},
        reading_{read_clock(*clock_)},
        account_{seconds_of(options.longest_pause.get()), options.requests || options.tokens},
        own_limits_{options, *clock_},
        waits_{std::make_unique<Waits>(*this, options.max_waiters)} {}

  [[nodiscard]] const AnyClock& clock() const noexcept { return *clock_; }
  [[nodiscard]] Waits& waits() noexcept { return *waits_; }

  /// If the call may go and there is a `ticket`, it starts.
  Decision judge(const Tokens& estimate, Priority priority, Ticket* ticket) {
    if (estimate.input < 0 || estimate.output < 0)
      return {.reason = Reason::invalid_cost, .retry_after = never};
    const Load load = Load::of(estimate);
    const std::lock_guard guard{mutex_};
    advance();
    Decision decision = account_.judge(load, priority);
    own_limits_.judge(decision, load, priority, account_);
    if (decision && ticket != nullptr) {
      ticket->permits = own_limits_.charge(load, account_);
      ticket->flight = account_.start(load);
    }
    return decision;
  }

  /// It calls `header` under no lock.
  template <class Header>
  [[nodiscard]] Reply read(int status, Header& header) const {
    return ReplyReader{header, [this] { return unix_now(); }}.read(provider_, status);
  }

  void finish(Ticket& ticket, const Reply& reply, const std::optional<Tokens>& actual) {
    const Load spent = actual ? Load::of(*actual) : ticket.flight.estimate;
    {
      const std::lock_guard guard{mutex_};
      advance();
      account_.finish(ticket.flight, reply, spent);
      for (Permit<>& permit : ticket.permits) {
        if (permit.is_open())
          permit.settle(reply.is_refusal ? 0 : static_cast<Cost>(spent.in(Unit::tokens)));
      }
    }
    waits_->lines.wake_all();
  }

  [[nodiscard]] UpstreamStatus status() {
    const std::lock_guard guard{mutex_};
    advance();
    return account_.status();
  }

 private:
  static Provider checked(Provider provider, const UpstreamOptions& options) {
    if (options.longest_pause.get() <= Duration{}) refuse("longest_pause must be above 0");
    for (LimitHeaders& headers : provider.limits) {
      const auto require = [&](bool holds, const char* need) {
        if (!holds) refuse("the provider's limit \"" + headers.name + "\" needs " + need);
      };
      require(!headers.remaining.empty() || !headers.used.empty(),
              "a header for remaining or used");
      require(headers.window.get() > Duration{}, "a window above 0");
      require(headers.rounding > 0, "a rounding above 0");
      for (std::string* name :
           {&headers.limit, &headers.remaining, &headers.used, &headers.reset, &headers.resource}) {
        *name = lower_case_of(*name);
      }
    }
    return provider;
  }

  /// The account's time stands still when the clock is set back, and goes on from there.
  void advance() {
    const Duration reading = read_clock(*clock_);
    elapsed_ = saturating_add(
        elapsed_,
        std::max(saturating_subtract(reading, std::exchange(reading_, reading)), Duration{}));
    account_.advance(seconds_of(elapsed_));
  }

  /// A clock that reads a date, as a test's may, is taken for the wall clock.
  [[nodiscard]] double unix_now() const {
    const double own = seconds_of(read_clock(*clock_));
    return own >= 1e9
               ? own
               : seconds_of(to_duration(std::chrono::system_clock::now().time_since_epoch()));
  }

  Provider provider_;
  std::shared_ptr<const AnyClock> clock_;
  std::mutex mutex_;  // guards the next four
  Duration reading_;
  Duration elapsed_{};
  AccountView account_;
  OwnLimits own_limits_;
  std::unique_ptr<Waits> waits_;  // its type needs this class complete
};

}  // namespace sluice::detail
