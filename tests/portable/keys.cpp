#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <tuple>

#include <sluice/sluice.hpp>

#include "portable/check.hpp"

namespace sluice::portable {
namespace {

using namespace std::chrono_literals;

using ByName = KeyedLimiter<std::string, AnyAlgorithm, ManualClock>;

void keeps_a_limit_for_each_key(const char* name) {
  tally.subject = std::string{"keys on "}.append(name);
  const auto rule = [&](Cost limit) { return AnyAlgorithm{name, Rate{limit, 1s}}; };
  ManualClock clock;
  ByName limiter{rule(10), {.max_keys = 3}, clock};
  CHECK(limiter.allow_n("a", 10) && !limiter.allow("a"));
  CHECK(limiter.try_acquire("a key that is longer than two words", 4).remaining == 6);
  Permit<> permit = limiter.try_reserve("c", 8);
  CHECK(permit.settle(2) && limiter.charge("c", 1) && limiter.used("c") == 3);
  CHECK(limiter.try_acquire("d").reason == Reason::table_full);
  CHECK(limiter.try_acquire_up_to("c", 50, rule(20)) == 17);
  limiter.reconfigure(rule(30));
  CHECK(limiter.remaining("a") == 20 && limiter.peek_each("a")[0].limit == 30);

  Cost total = 0;
  limiter.for_each([&](const std::string&, Cost used) { total += used; });
  CHECK(total == 34);
  limiter.reset("a");
  CHECK(limiter.block_for("d", 1h) && limiter.peek("d").retry_after == 1h);
  clock.advance(1min);
  limiter.shrink_to_fit();
  CHECK(limiter.size() == 1 && limiter.state_bytes() > 0);
  limiter.clear();
  CHECK(limiter.allow("d"));
}

/// The keys differ only above the bits of a 32-bit `size_t`.
void holds_wide_keys_within_its_bound() {
  tally.subject = "many keys";
  ManualClock clock;
  KeyedLimiter<std::uint64_t, TokenBucket, ManualClock, SpinLock> limiter{
      Rate{1, 1s}, {.max_keys = 5000, .when_full = WhenFull::deny}, clock};
  const auto admitted_from = [&](std::uint64_t first) {
    int admitted = 0;
    for (std::uint64_t key = first; key < first + 6000; ++key) {
      admitted += limiter.allow(key << 32) ? 1 : 0;
    }
    return admitted;
  };
  CHECK(admitted_from(0) == 5000);
  CHECK(admitted_from(0) == 0);
  clock.advance(1s);
  CHECK(admitted_from(10'000) == 5000 && limiter.size() == 5000);
}

void tells_the_parts_of_a_key_apart() {
  tally.subject = "tuple keys";
  KeyedLimiter<std::tuple<std::string, std::string>, FixedWindow, ManualClock, NoLock> limiter{
      Rate{1, 1s}, {.max_keys = 2, .when_full = WhenFull::share}, ManualClock{}};
  CHECK(limiter.allow({"ab", "c"}) && limiter.allow({"a", "bc"}) && !limiter.allow({"ab", "c"}));
  CHECK(limiter.allow({"x", ""}) && !limiter.allow({"y", ""}));
}

/// A brace list is also tried against the constructors that explain a wrong clock.
void takes_options_from_variables() {
  tally.subject = "options from variables";
  std::size_t max_keys = 1;
  KeyedLimiter<int> keyed{Rate{1, 1h}, {.max_keys = max_keys}};
  CHECK(keyed.allow(1) && keyed.try_acquire(2).reason == Reason::table_full);
  Cost slack = 0;
  const LeasedLimiter<FixedWindow> leased{Rate{1'000'000, 1h}, {.slack = slack}};
  CHECK(leased.slack() == 0);
}

}  // namespace

void check_keys() {
  takes_options_from_variables();
  for (const char* name : {"fixed_window", "sliding_log", "sliding_window", "ring_window",
                           "ring_window_strict", "weighted_window", "token_bucket"}) {
    keeps_a_limit_for_each_key(name);
  }
  holds_wide_keys_within_its_bound();
  tells_the_parts_of_a_key_apart();
}

void check_all_of() {
  tally.subject = "several limits";
  const ManualClock clock;
  RateLimiter limiter{AllOf{SlidingLog{Rate{2, 1min}}, TokenBucket{Rate{600, 1min}}}, clock};
  auto permit = limiter.try_reserve({1, 500});
  const Decision denial = limiter.try_acquire({1, 200});
  CHECK(!denial && denial.limit_index == 1 && denial.retry_after == 10s);
  CHECK(permit.settle({1, 100}));
  CHECK(limiter.peek_each()[0].remaining == 1 && limiter.peek_each()[1].remaining == 500);

  ByName per_name{AnyAlgorithm{"fixed_window", Rate{5, 1s}}, clock};
  RateLimiter global{FixedWindow{Rate{3, 1s}}, clock};
  CHECK(try_acquire_all(2, ForKey{per_name, "a"}, global));
  CHECK(try_acquire_all(2, ForKey{per_name, "a"}, global).limit_index == 1);
  CHECK(per_name.used("a") == 2);
}

}  // namespace sluice::portable
