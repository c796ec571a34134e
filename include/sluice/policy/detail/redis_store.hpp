#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <functional>
#include <future>
#include <memory>
#include <utility>

#include <sluice/algorithm/any_algorithm.hpp>
#include <sluice/core/permit.hpp>
#include <sluice/policy/applied_limit.hpp>
#include <sluice/policy/config.hpp>
#include <sluice/policy/detail/check.hpp>
#include <sluice/policy/detail/limit_key.hpp>
#include <sluice/policy/detail/rate_table.hpp>
#include <sluice/policy/detail/store.hpp>
#include <sluice/policy/options.hpp>
#include <sluice/redis/detail/calls_in_flight.hpp>
#include <sluice/redis/redis_client.hpp>
#include <sluice/redis/redis_limiter.hpp>
#include <sluice/types/decision.hpp>

namespace sluice::detail {

using RedisTable = RateTableOf<RedisLimiter<AnyAlgorithm>>;

/// Charges a request to all of its rates in Redis at once, wherever in a cluster their keys lie. A
/// denial then takes a second round trip, to give back what the other rates have charged.
class RedisCharge : public std::enable_shared_from_this<RedisCharge> {
 public:
  RedisCharge(CallsInFlight& charges, Check check, std::function<void(Check)> done)
      : flight_{charges}, check_{std::move(check)}, done_{std::move(done)} {}

  void start() {
    for (AppliedLimit& applied : check_.limits) {
      if (applied.limit->rate) check_.charges.push_back({&applied, {}});
    }
    const bool is_alone = check_.limits.size() == 1;
    const bool is_banned = std::ranges::any_of(check_.limits, [](const AppliedLimit& applied) {
      return applied.limit->deny && !applied.limit->shadow;
    });
    awaited_ = check_.charges.size() + 1;
    for (Check::OpenCharge& charge : check_.charges) {
      is_banned ? look(charge)
                : send(charge, !is_alone || charge.applied->limit->count != Counted::all);
    }
    take_answer();
  }

 private:
  [[nodiscard]] RedisLimiter<AnyAlgorithm>& limiter_of(const AppliedLimit& applied) const noexcept {
    return RedisTable::limiter_in(check_.table_of(applied));
  }

  /// A banned client's requests must not hold the quota of others, even for a round trip. So they
  /// ask with a cost of 0, and send their own cost only to learn the wait of a limit with no room.
  void look(Check::OpenCharge& charge) {
    const auto take = [self = shared_from_this(), &charge](const Decision& decision) {
      const Cost cost = charge.applied->cost;
      if (cost < 0 || decision.remaining < cost) return self->send(charge, true);
      charge.applied->decision = decision;
      self->take_answer();
    };
    limiter_of(*charge.applied).try_acquire_async(charge.applied->key, 0, take);
  }

  void send(Check::OpenCharge& charge, bool may_be_undone) {
    AppliedLimit& applied = *charge.applied;
    const auto take = [self = shared_from_this(), &charge](Permit<> permit) {
      charge.applied->decision = permit.decision();
      charge.permit = std::move(permit);
      self->take_answer();
    };
    if (may_be_undone)
      return limiter_of(applied).try_reserve_async(applied.key, applied.cost, take);
    limiter_of(applied).try_acquire_async(applied.key, applied.cost, [take](Decision decision) {
      take({decision, nullptr});
    });
  }

  void take_answer() {
    if (--awaited_ != 0) return;
    for (const Check::OpenCharge& charge : check_.charges) {
      check_.note(*charge.applied);
    }
    // Only now, or requests that a rate denies would each hold a slot for a round trip.
    check_.decide_bans_and_slots();
    awaited_ = 1;
    for (Check::OpenCharge& charge : check_.charges) {
      if (Check::starts_block(*charge.applied)) {
        block(*charge.applied);
      } else if (check_.is_denied) {
        ++awaited_;
        charge.refund(
            [self = shared_from_this()](bool /*is_recorded*/) { self->end_correction(); });
      }
    }
    end_correction();
  }

  void block(AppliedLimit& applied) {
    ++awaited_;
    limiter_of(applied).block_for_async(applied.key, applied.limit->block_for.get(),
                                        [self = shared_from_this(), &applied](bool is_recorded) {
                                          if (is_recorded) Check::note_block(applied);
                                          self->end_correction();
                                        });
  }

  void end_correction() {
    if (--awaited_ != 0) return;
    flight_.end_after([&] { std::exchange(done_, nullptr)(std::move(check_)); });
  }

  CallsInFlight::Flight flight_;
  Check check_;
  std::function<void(Check)> done_;
  /// The answers still to come, and one for the thread that is sending. Whoever brings it to 0 sees
  /// all that the others wrote.
  std::atomic<std::size_t> awaited_{0};
};

/// A `RedisLimiter` for each rate, on one client. A limit keeps its limiter under a new rate.
/// Another one would lack what was counted during an outage, and would report the old one as a
/// clash.
class RedisPolicyStore final : public PolicyStore {
  using Limiter = RedisLimiter<AnyAlgorithm>;

 public:
  /// Each limit adds its own settings to `options`.
  RedisPolicyStore(const RedisClient& client, Limiter::Options options)
      : client_{client}, options_{std::move(options)} {}

  std::shared_ptr<RateTable> open(const PolicyLimit& limit, const FormerRate* former) override {
    const bool can_stay = former != nullptr &&
                          limit.when_unavailable == former->limit.when_unavailable &&
                          limit.local_share == former->limit.local_share &&
                          limit.rate->name() == former->limit.rate->name();
    if (can_stay && limit.rate == former->limit.rate) return former->table;
    Limiter::Options options = options_;
    options.prefix.append(":").append(stored_name(limit.name));
    options.when_unavailable = limit.when_unavailable;
    options.local_share = limit.local_share;
    // It is made in any case, since that refuses a bad rule before anything has changed.
    const std::shared_ptr<RateTable> table =
        std::make_shared<RedisTable>(client_, *limit.rate, options);
    return can_stay ? former->table : table;
  }

  void carry_over(const PolicyLimit& limit, RateTable& table, const FormerRate& former) override {
    if (&table == former.table.get() && limit.rate != former.limit.rate) {
      RedisTable::limiter_in(table).reconfigure(*limit.rate);
    }
  }

  [[nodiscard]] bool is_remote() const noexcept override { return true; }

  void charge(Check& check) override {
    const auto answer = std::make_shared<std::promise<Check>>();
    std::future<Check> answered = answer->get_future();
    charge_async(std::move(check), [answer](Check done) { answer->set_value(std::move(done)); });
    check = answered.get();
  }

  void charge_async(Check&& check, const std::function<void(Check)>& done) override {
    std::make_shared<RedisCharge>(charges_, std::move(check), done)->start();
  }

  void wait_for_charges() override { charges_.wait_for_all(); }

 private:
  RedisClient client_;
  Limiter::Options options_;
  CallsInFlight charges_;
};

}  // namespace sluice::detail
