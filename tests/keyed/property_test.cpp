#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "support/keyed_fixture.hpp"
#include "support/traffic.hpp"

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

/// When each key stops being live, as the decisions on it have announced.
class Expiries {
 public:
  void note(Id key, Duration time) { times_[key] = time; }

  /// How long until `key` can have one of `max_keys` places; 0 if it has one or one is free.
  [[nodiscard]] Duration wait_for_place(Id key, std::size_t max_keys, Duration now) {
    std::erase_if(times_, [&](const auto& entry) { return entry.second <= now; });
    if (times_.size() < max_keys || times_.contains(key)) return {};
    Duration first = never;
    for (const auto& entry : times_) {
      first = std::min(first, entry.second);
    }
    return first - now;
  }

 private:
  std::map<Id, Duration> times_;
};

Decision turned_away(const Rule& rule, Duration wait) {
  return {.reason = Reason::table_full,
          .limit = capacity_of(rule),
          .window = rule.window,
          .retry_after = wait,
          .reset_after = wait};
}

class KeyedProperty : public KeyedFixture {
 protected:
  static std::vector<Rule> rules() {
    return {per(5, 1s),
            {.kind = kind(), .limit = 7, .window = 1003ns, .buckets = 3, .burst = 11},
            {.kind = kind(), .limit = 40, .window = 700ms, .aligned = true, .offset = 13ms}};
  }

  /// The more places, the more calls pass between steps of the clock, so that the table fills.
  void pass_time(Traffic& traffic, std::size_t max_keys, const Decision& last) {
    if (traffic.below(static_cast<std::int64_t>(max_keys)) > 1) {
      clock().advance(Duration{traffic.below(3)});
    } else {
      clock().advance(traffic.step_forward(last.allowed ? last.reset_after : last.retry_after));
    }
  }

  void compare_with_a_limiter_a_key(const Rule& rule, std::size_t max_keys, int steps) {
    const auto keyed = make(rule, {.max_keys = max_keys});
    std::vector<std::unique_ptr<LimiterHandle>> singles(2 * max_keys + 1);
    for (auto& single : singles) {
      single = make_limiter({kind()}, rule, clock());
    }
    Traffic traffic{rule, max_keys};
    Expiries expiries;
    int without_place = 0;
    for (int step = 0; step < steps; ++step) {
      const auto key = static_cast<Id>(traffic.below(std::ssize(singles)));
      LimiterHandle& single = *singles[key];
      const Cost cost = traffic.cost(single.remaining());
      const Duration wait = expiries.wait_for_place(key, max_keys, now());
      const bool lacks_place = wait != 0s && cost > 0 && cost <= capacity_of(rule);
      without_place += lacks_place ? 1 : 0;

      Decision expected = lacks_place ? turned_away(rule, wait) : single.peek(cost);
      ASSERT_EQ(keyed->used(key), single.used()) << step;
      if (traffic.below(2) == 0) {
        ASSERT_EQ(keyed->peek(key, cost), expected) << step;
      }
      if (!lacks_place) expected = single.try_acquire(cost);
      if (traffic.below(2) == 0) {
        ASSERT_EQ(keyed->try_acquire(key, cost), expected) << step;
      } else {
        ASSERT_EQ(keyed->allow_n(key, cost), expected.allowed) << step;
      }
      ASSERT_LE(keyed->size(), max_keys) << step;

      if (traffic.below(40) == 0) {
        keyed->reset(key);
        single.reset();
      }
      if (traffic.below(200) == 0) keyed->shrink_to_fit();
      expiries.note(key, now() + single.peek(0).reset_after);
      pass_time(traffic, max_keys, expected);
    }
    EXPECT_GT(without_place, 0);
  }

  /// The kind differs too, where the limiter's type lets it.
  static Rule random_rule(Traffic& traffic) {
    const auto any_kind =
        every_kind()[static_cast<std::size_t>(traffic.below(std::ssize(every_kind())))];
    return {.kind = GetParam().through_any_algorithm && traffic.below(4) == 0 ? any_kind : kind(),
            .limit = 1 + traffic.below(12),
            .window = 1us + Duration{traffic.below(3) * traffic.below(2000)},
            .buckets = static_cast<int>(1 + traffic.below(7)),
            .burst = 1 + traffic.below(12),
            .aligned = traffic.below(3) == 0};
  }
};
INSTANTIATE_TEST_SUITE_P(Every, KeyedProperty, ::testing::ValuesIn(every_keyed_type()),
                         KeyedFixture::name);

TEST_P(KeyedProperty, DecidesAsOneLimiterAKeyUnlessMaxKeysAreLive) {
  clock().set(-20s);
  for (const Rule& rule : rules()) {
    for (const std::size_t max_keys : {1U, 3U, 20U}) {
      SCOPED_TRACE(::testing::Message() << rule << ", max_keys " << max_keys);
      ASSERT_NO_FATAL_FAILURE(compare_with_a_limiter_a_key(rule, max_keys, 500));
    }
  }
}

TEST_P(KeyedProperty, EachPlaceOfALargeTableIsFreedOnTheNanosecond) {
  constexpr Id max_keys = 600;
  const Rule rule{.kind = kind(), .limit = 9, .window = 1s, .buckets = 1000};
  const auto limiter = make(rule, {.max_keys = max_keys});
  Traffic traffic{rule, 1};
  std::vector<Duration> expiries;
  for (Id key = 0; key < max_keys; ++key) {
    clock().advance(Duration{traffic.below(100'000)});
    expiries.push_back(now() + limiter->try_acquire(key, 1 + traffic.below(9)).reset_after);
  }
  for (Id newcomer = max_keys; newcomer < 2 * max_keys; ++newcomer) {
    // A charge puts off a key's expiry, which may be the one that the table is waiting for.
    const auto key = static_cast<Id>(traffic.below(max_keys));
    if (expiries[key] > now() && expiries[key] != never) {
      expiries[key] = now() + limiter->try_acquire(key).reset_after;
    }
    const auto first = std::min_element(expiries.begin(), expiries.end());
    ASSERT_EQ(limiter->peek(newcomer).retry_after, std::max(*first - now(), Duration{}));
    clock().set(std::max(*first, now()));
    ASSERT_TRUE(limiter->allow(newcomer, per(1, 24h)));
    *first = never;
  }
}

TEST_P(KeyedProperty, UnderChangingRulesUsageCarriesOverAndEveryWaitIsTrue) {
  constexpr std::size_t max_keys = 4;
  const Rule usual = per(6, 2us);
  const auto limiter = make(usual, {.max_keys = max_keys});
  Traffic traffic{usual, 2};
  Expiries expiries;
  std::map<Id, OwnRule> denied_under;  // a key that is denied comes back with the same rule
  for (int step = 0; step < 1000; ++step) {
    const auto key = static_cast<Id>(traffic.below(max_keys + 2));
    const Rule rule =
        denied_under[key].value_or(traffic.below(3) == 0 ? usual : random_rule(traffic));
    const Cost cost = 1 + traffic.below(capacity_of(rule));
    const Cost used = usage_of(*limiter)[key];
    const Duration wait = expiries.wait_for_place(key, max_keys, now());
    ASSERT_EQ(limiter->used(key), used) << step;

    const Decision preview = limiter->peek(key, cost, rule);
    const Decision decision = limiter->try_acquire(key, cost, rule);
    ASSERT_EQ(preview.retry_after, decision.retry_after) << step;
    if (wait != 0s) {
      ASSERT_EQ(decision, turned_away(rule, wait)) << step;
    } else {
      ASSERT_EQ(decision.allowed, used + cost <= capacity_of(rule)) << step << ": " << rule;
      ASSERT_EQ(usage_of(*limiter)[key], used + (decision ? cost : 0)) << step << ": " << rule;
      expiries.note(key, now() + decision.reset_after);
    }
    denied_under[key] = decision ? OwnRule{} : rule;
    if (!decision && traffic.below(2) == 0) {
      denied_under[key].reset();
      ASSERT_TRUE(retry_comes_true(*limiter, key, cost, rule)) << step << ": " << rule;
      expiries.note(key, now() + limiter->peek(key, 0, rule).reset_after);
    }
    if (traffic.below(50) == 0) limiter->shrink_to_fit();
    clock().advance(Duration{traffic.below(3) * traffic.below(300)});
  }
}

}  // namespace
}  // namespace sluice::testing
