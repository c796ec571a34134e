#pragma once

#include <cstddef>
#include <functional>
#include <iterator>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <sluice/detail/base/refuse.hpp>
#include <sluice/detail/base/saturate.hpp>
#include <sluice/rate.hpp>
#include <sluice/redis/detail/fork_watch.hpp>
#include <sluice/redis/detail/key_lease.hpp>
#include <sluice/redis/detail/local_clock.hpp>
#include <sluice/redis/detail/script_request.hpp>
#include <sluice/units.hpp>

namespace sluice::detail {

/// The `KeyLease` of each key that was called of late, for the option `slack`. It does no I/O: it
/// answers a request, or changes it into one that also renews the lease. With a slack of 0 it does
/// nothing.
template <class A>
class LeaseTable {
  using Request = ScriptRequest<A>;
  using Lease = KeyLease<A>;

 public:
  /// Requests that give unspent quota back, each with the key that it has to name.
  using Refunds = std::vector<std::pair<std::string, Request>>;

  LeaseTable(Cost slack, LocalClock clock) : slack_{slack}, clock_{std::move(clock)} {
    Range<Cost>{"the slack", 0, Rate::max_limit}.require(slack);
  }

  /// The answer, if the key's lease has one. Now and then it adds lapsed leases to `refunds`.
  std::optional<Summary<limit_count<A>>> answer(Request& request, Refunds& refunds) {
    if (slack_ == 0 || request.command != ScriptCommand::acquire || request.time) return {};
    const std::lock_guard guard{mutex_};
    // Read before the lock, it could be earlier than another thread's renewal. This call would
    // then start a second one, and the quota of the first would be lost.
    const Duration now = clock_.now();
    forget_those_of_parent();
    sweep(now, refunds);
    auto found = leases_.find(request.key);
    if (found == leases_.end()) {
      if (leases_.size() == max_keys) return {};
      found = leases_.try_emplace(std::string{request.key}, request.rule, slack_).first;
    }
    return found->second.answer(request, now);
  }

  /// For every request that `answer` has changed. `reply` is null if the script did not answer.
  void renew(const Request& request, const ScriptAnswer<limit_count<A>>* reply) {
    const Duration now = clock_.now();
    const std::lock_guard guard{mutex_};
    const auto found = leases_.find(request.key);
    if (found != leases_.end()) found->second.renew(request, reply, now);
  }

  /// For after a change to the key, which its next call has to see.
  void end(std::string_view key) {
    if (slack_ == 0) return;
    const std::lock_guard guard{mutex_};
    const auto found = leases_.find(key);
    if (found != leases_.end()) found->second.end();
  }

  [[nodiscard]] Refunds take_all() {
    Refunds refunds;
    const std::lock_guard guard{mutex_};
    forget_those_of_parent();
    for (auto& [key, lease] : leases_) {
      if (lease.holds_quota()) refunds.emplace_back(key, lease.take_refund());
    }
    return refunds;
  }

 private:
  /// Further keys are decided exactly, until the next sweep has dropped the quiet ones.
  static constexpr std::size_t max_keys = 4096;

  /// Otherwise parent and child would both spend the same quota.
  void forget_those_of_parent() noexcept {
    if (fork_.has_forked()) leases_.clear();
  }

  void sweep(Duration now, Refunds& refunds) {
    const Duration elapsed = saturating_subtract(now, swept_at_);
    if (elapsed.count() >= 0 && elapsed < Lease::period) return;
    swept_at_ = now;
    for (auto each = leases_.begin(); each != leases_.end();) {
      auto& [key, lease] = *each;
      if (lease.holds_quota() && !lease.is_in_force(now)) {
        refunds.emplace_back(key, lease.take_refund());
      }
      lease.start_period(elapsed);
      each = lease.is_needed(now) ? std::next(each) : leases_.erase(each);
    }
  }

  Cost slack_;
  LocalClock clock_;
  std::mutex mutex_;
  ForkWatch fork_;
  Duration swept_at_{};
  std::map<std::string, Lease, std::less<>> leases_;
};

}  // namespace sluice::detail
