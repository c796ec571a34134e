#include "pick/advice/recommendation.hpp"

#include <gmock/gmock.h>

#include <algorithm>

#include <sluice/sluice.hpp>

#include "pick/advice/declaration.hpp"

namespace sluice::pick {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

class PickRecommendation : public testing::Test {
 protected:
  static AlgorithmResult result(std::string_view name, const Figures& figures, std::size_t bytes) {
    return {name,
            figures,
            {.state_bytes = bytes, .ns_per_call = 40},
            LockCosts{.state_bytes = bytes, .ns_per_call = 25}};
  }

  /// Of 10,000 calls the fixed window admits too many, and the ring denies a few more than it must.
  static Comparison comparison() {
    return {.rule = {Rate{10, 1s}},
            .events = 10'000,
            .algorithms = {result("sliding_window", {9000, 10, 0, 0}, 400),
                           result("fixed_window", {9500, 19, 1, 0}, 16),
                           result("sliding_log", {9000, 10, 0, 0}, 4000),
                           result("ring_window_strict", {8900, 10, 0, 100}, 200),
                           result("token_bucket", {9700, 19, 9, 0}, 16)}};
  }

  static AlgorithmResult& row(Comparison& comparison, std::string_view name) {
    return *std::ranges::find(comparison.algorithms, name, &AlgorithmResult::name);
  }
};

TEST_F(PickRecommendation, TheDefaultWinsThoughOthersAreSmallerOrAdmitMore) {
  const Recommendation advice = recommend(comparison());
  EXPECT_EQ(advice.algorithm, "sliding_window");
  EXPECT_EQ(advice.lock, LockKind::atomic);
  EXPECT_THAT(advice.reason, HasSubstr("needlessly denied 0 of 10,000 calls"));
  EXPECT_THAT(advice.reason, HasSubstr("no other algorithm has a real advantage"));
  EXPECT_THAT(advice.reason, HasSubstr("25.0 ns a call against 40.0"));
  EXPECT_EQ(advice.code, declaration("sliding_window", LockKind::atomic, comparison().rule));
}

TEST_F(PickRecommendation, SeveralClientsGetAKeyedLimiterWithRoomForTwiceTheirPeak) {
  Comparison keyed = comparison();
  keyed.needs_table = true;
  EXPECT_EQ(recommend(keyed).lock, LockKind::mutex);
  EXPECT_EQ(recommend(keyed).code,
            "sluice::KeyedLimiter<std::string> limiter{sluice::Rate::parse(\"10/s\")};");
  row(keyed, "sliding_window").table.peak_live_keys = 600'000;
  EXPECT_THAT(recommend(keyed).code, testing::EndsWith(", {.max_keys = 1200000}};"));
}

TEST_F(PickRecommendation, TheLogMustSpareOverATenthOfTheDenialsAndAThousandthOfTheCalls) {
  const auto advice = [](std::int64_t denied_by_log, std::int64_t denied_by_default) {
    Comparison changed = comparison();
    row(changed, "sliding_log").figures.admitted = changed.events - denied_by_log;
    row(changed, "sliding_window").figures.admitted = changed.events - denied_by_default;
    return recommend(changed);
  };
  EXPECT_EQ(advice(900, 1000).algorithm, "sliding_window");
  EXPECT_EQ(advice(899, 1000).algorithm, "sliding_log");
  EXPECT_EQ(advice(0, 10).algorithm, "sliding_window");
  EXPECT_EQ(advice(0, 11).algorithm, "sliding_log");
  EXPECT_THAT(advice(899, 1000).reason,
              HasSubstr("denies fewer calls: 899, against 1,000 with sliding_window."));
}

TEST_F(PickRecommendation, ASmallerTableMustBeHalfTheSizeSaveMuchAndHoldTheLimitAsWell) {
  const auto advice = [](std::size_t ring_mib, std::size_t usual_mib, const Figures& ring) {
    Comparison keyed = comparison();
    keyed.needs_table = true;
    for (AlgorithmResult& each : keyed.algorithms)
      each.table.bytes = usual_mib << 20;
    row(keyed, "fixed_window").table.bytes = 1;
    row(keyed, "ring_window_strict").table.bytes = ring_mib << 20;
    row(keyed, "ring_window_strict").figures = ring;
    return recommend(keyed);
  };
  const Figures few{8900, 10, 0, 100};
  EXPECT_EQ(advice(20, 40, few).algorithm, "ring_window_strict");
  EXPECT_THAT(advice(20, 40, few).reason,
              HasSubstr("20,971,520 bytes, against 41,943,040 bytes with sliding_window."));
  EXPECT_EQ(advice(21, 40, few).algorithm, "sliding_window");
  EXPECT_EQ(advice(1, 10, few).algorithm, "sliding_window");
  // Its needless denials are over 1% of the calls, and then over a tenth of the denials.
  EXPECT_EQ(advice(20, 40, {8900, 10, 0, 101}).algorithm, "sliding_window");
  EXPECT_EQ(advice(20, 40, {9001, 10, 0, 100}).algorithm, "sliding_window");
}

TEST_F(PickRecommendation, ABurstChoosesTheBucketUnlessTheLimitMustHold) {
  Comparison bursty = comparison();
  bursty.rule.burst = 20;
  EXPECT_EQ(recommend(bursty).algorithm, "token_bucket");
  EXPECT_THAT(recommend(bursty).reason, HasSubstr("9,700 calls admitted, against 9,000 with"));
  EXPECT_EQ(recommend(bursty, Goal::never_exceed).algorithm, "sliding_window");
  EXPECT_THAT(recommend(bursty, Goal::never_exceed).reason, HasSubstr("no use for --burst"));
}

TEST_F(PickRecommendation, ItSaysSoWhenTheTrafficNeverPassesTheLimit) {
  Comparison quiet = comparison();
  for (AlgorithmResult& each : quiet.algorithms)
    each.figures = {10'000, 4, 0, 0};
  EXPECT_EQ(recommend(quiet).algorithm, "sliding_window");
  EXPECT_THAT(recommend(quiet).reason, HasSubstr("do not differ"));
  EXPECT_THAT(recommend(quiet).reason, HasSubstr("never passes the limit"));
  EXPECT_THAT(recommend(quiet, Goal::least_memory).reason, HasSubstr("Other traffic can take it"));
}

TEST_F(PickRecommendation, LeastMemoryTakesTheSmallestAndSaysWhatThatCosts) {
  Comparison sized = comparison();
  const Recommendation advice = recommend(sized, Goal::least_memory);
  EXPECT_EQ(advice.algorithm, "fixed_window");
  EXPECT_THAT(advice.reason, HasSubstr("19 in a window, against a limit of 10"));
  EXPECT_THAT(advice.reason, HasSubstr("16 bytes, against 400 bytes with sliding_window."));
  row(sized, "sliding_window").mutex.state_bytes = 17;
  EXPECT_EQ(recommend(sized, Goal::least_memory).algorithm, "sliding_window");
}

TEST_F(PickRecommendation, FastestKeepsTheDefaultWithinTheNoiseAndElseTakesTheMostAccurate) {
  Comparison timed = comparison();
  row(timed, "token_bucket").atomic = LockCosts{.state_bytes = 16, .ns_per_call = 24};
  EXPECT_EQ(recommend(timed, Goal::fastest).algorithm, "sliding_window");
  row(timed, "token_bucket").atomic = LockCosts{.state_bytes = 16, .ns_per_call = 19};
  row(timed, "fixed_window").atomic = LockCosts{.state_bytes = 16, .ns_per_call = 20};
  const Recommendation advice = recommend(timed, Goal::fastest);
  EXPECT_EQ(advice.algorithm, "fixed_window");
  EXPECT_EQ(advice.lock, LockKind::atomic);
  EXPECT_THAT(advice.reason, HasSubstr("20.0 ns a call, against 25.0 ns with sliding_window."));
  timed.needs_table = true;  // Atomic's speed is then of no use
  EXPECT_EQ(recommend(timed, Goal::fastest).algorithm, "sliding_window");
}

TEST_F(PickRecommendation, SmoothestTakesALongestWaitThatIsShorterByOverATenth) {
  Comparison waited = comparison();
  for (AlgorithmResult& each : waited.algorithms)
    each.waits = {.longest = 900ms, .mean = 10ms};
  row(waited, "token_bucket").waits = {.longest = 810ms, .mean = 20ms};
  EXPECT_EQ(recommend(waited, Goal::smoothest).algorithm, "sliding_window");
  row(waited, "token_bucket").waits.longest = 500ms;
  EXPECT_EQ(recommend(waited, Goal::smoothest).algorithm, "token_bucket");
  EXPECT_THAT(recommend(waited, Goal::smoothest).reason, HasSubstr("500.0 ms, against 900.0 ms"));
}

TEST_F(PickRecommendation, MutexStaysWhereAtomicIsMissingLargeOrNoFaster) {
  const auto expect_mutex = [](const std::optional<LockCosts>& atomic, const char* reason) {
    Comparison changed = comparison();
    row(changed, "sliding_window").atomic = atomic;
    EXPECT_EQ(recommend(changed).lock, LockKind::mutex);
    EXPECT_THAT(recommend(changed).reason, HasSubstr(reason));
  };
  expect_mutex(std::nullopt, "cannot hold");
  expect_mutex(LockCosts{.state_bytes = 5000, .ns_per_call = 25}, "5,000 bytes against 400");
  expect_mutex(LockCosts{.state_bytes = 200, .ns_per_call = 38}, "are level");
  expect_mutex(LockCosts{.state_bytes = 200, .speed = {.noise_ns = 9}, .ns_per_call = 32},
               "are level");
  expect_mutex(LockCosts{.state_bytes = 200, .ns_per_call = 50}, "Atomic is slower");
}

std::string without_spaces(std::string text) {
  std::erase(text, ' ');
  return text;
}

// Only a macro can both compile a statement and compare its text with what the picker prints.
#define EXPECT_DECLARATION(name, lock, ...)                                         \
  [] {                                                                              \
    __VA_ARGS__;                                                                    \
    EXPECT_TRUE(limiter.allow_n(5));                                                \
    EXPECT_EQ(without_spaces(declaration(name, LockKind::lock, {Rate{5, 10s}, 8})), \
              without_spaces(#__VA_ARGS__ ";"));                                    \
  }()

TEST(PickDeclaration, TheLineToPasteCompilesForEveryAlgorithm) {
  EXPECT_DECLARATION("sliding_window", mutex,
                     sluice::RateLimiter limiter{sluice::Rate::parse("5/10s")});
  EXPECT_DECLARATION(
      "sliding_window", atomic,
      sluice::RateLimiter<sluice::SlidingWindow, sluice::SteadyClock, sluice::Atomic> limiter{
          sluice::Rate::parse("5/10s")});
  EXPECT_DECLARATION(
      "fixed_window", atomic,
      sluice::RateLimiter<sluice::FixedWindow, sluice::SteadyClock, sluice::Atomic> limiter{
          sluice::FixedWindow{sluice::Rate::parse("5/10s")}});
  EXPECT_DECLARATION(
      "sliding_log", mutex,
      sluice::RateLimiter<sluice::SlidingLog, sluice::SteadyClock, sluice::Mutex> limiter{
          sluice::SlidingLog{sluice::Rate::parse("5/10s")}});
  EXPECT_DECLARATION(
      "ring_window", mutex,
      sluice::RateLimiter<sluice::RingWindow, sluice::SteadyClock, sluice::Mutex> limiter{
          sluice::RingWindow{sluice::Rate::parse("5/10s"), {.buckets = 8}}});
  EXPECT_DECLARATION(
      "ring_window_strict", atomic,
      sluice::RateLimiter<sluice::RingWindow, sluice::SteadyClock, sluice::Atomic> limiter{
          sluice::RingWindow{sluice::Rate::parse("5/10s"), {.buckets = 8, .strict = true}}});
  EXPECT_DECLARATION(
      "weighted_window", mutex,
      sluice::RateLimiter<sluice::WeightedWindow, sluice::SteadyClock, sluice::Mutex> limiter{
          sluice::WeightedWindow{sluice::Rate::parse("5/10s")}});
  EXPECT_DECLARATION(
      "token_bucket", atomic,
      sluice::RateLimiter<sluice::TokenBucket, sluice::SteadyClock, sluice::Atomic> limiter{
          sluice::TokenBucket{sluice::Rate::parse("5/10s")}});
}

#define EXPECT_KEYED_DECLARATION(name, peak_live_keys, ...)                               \
  [] {                                                                                    \
    __VA_ARGS__;                                                                          \
    EXPECT_TRUE(limiter.allow_n("client", 5));                                            \
    EXPECT_EQ(without_spaces(keyed_declaration(name, {Rate{5, 10s}, 8}, peak_live_keys)), \
              without_spaces(#__VA_ARGS__ ";"));                                          \
  }()

TEST(PickDeclaration, TheLineToPasteCompilesForATableOfKeys) {
  EXPECT_KEYED_DECLARATION("sliding_window", 10,
                           sluice::KeyedLimiter<std::string> limiter{sluice::Rate::parse("5/10s")});
  EXPECT_KEYED_DECLARATION("sliding_window", 600'000,
                           sluice::KeyedLimiter<std::string> limiter{sluice::Rate::parse("5/10s"),
                                                                     {.max_keys = 1200000}});
  EXPECT_KEYED_DECLARATION(
      "ring_window_strict", 10,
      sluice::KeyedLimiter<std::string, sluice::RingWindow> limiter{
          sluice::RingWindow{sluice::Rate::parse("5/10s"), {.buckets = 8, .strict = true}}});
  EXPECT_KEYED_DECLARATION(
      "ring_window", 600'000,
      sluice::KeyedLimiter<std::string, sluice::RingWindow> limiter{
          sluice::RingWindow{sluice::Rate::parse("5/10s"), {.buckets = 8}}, {.max_keys = 1200000}});
}

TEST(PickDeclaration, TheLineToPasteCompilesForABurstAndSeveralLimits) {
  const Rule rule{.rate = {5, 10s}, .burst = 9, .further_rates = {{20, 1min}}};
#define STATEMENT_AND_TEXT(...) \
  __VA_ARGS__;                  \
  const std::string text = #__VA_ARGS__ ";"
  STATEMENT_AND_TEXT(
      sluice::KeyedLimiter<std::string, sluice::AllOf<sluice::TokenBucket, sluice::TokenBucket>>
          limiter{sluice::AllOf{sluice::TokenBucket{sluice::Rate::parse("5/10s"), {.burst = 9}},
                                sluice::TokenBucket{sluice::Rate::parse("20/min")}}});
#undef STATEMENT_AND_TEXT
  EXPECT_TRUE(limiter.allow_n("client", 9));
  EXPECT_EQ(without_spaces(keyed_declaration("token_bucket", rule, 10)), without_spaces(text));
}

}  // namespace
}  // namespace sluice::pick
