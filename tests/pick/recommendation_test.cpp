#include "pick/recommendation.hpp"

#include <gmock/gmock.h>

#include <sluice/sluice.hpp>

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

  /// Of 1,000 calls the window admits too many, the log is exact, and the ring denies a few more.
  static Comparison comparison(std::int64_t ring_denials = 10) {
    return {.rule = {Rate{10, 1s}},
            .events = 1000,
            .algorithms = {result("fixed_window", {950, 19, 1, 0}, 16),
                           result("sliding_log", {900, 10, 0, 0}, 4000),
                           result("ring_window_strict", {890, 10, 0, ring_denials}, 200)}};
  }
};

TEST_F(PickRecommendation, TheSmallestAccurateAlgorithmWins) {
  const Recommendation advice = recommend(comparison());
  EXPECT_EQ(advice.algorithm, "ring_window_strict");
  EXPECT_EQ(advice.lock, LockKind::atomic);
  EXPECT_THAT(advice.reason, HasSubstr("needlessly denied 10 of 1,000 calls"));
  EXPECT_THAT(advice.reason, HasSubstr("200 bytes"));
  EXPECT_THAT(advice.reason, HasSubstr("25.0 ns a call against 40.0"));
  EXPECT_EQ(advice.code, declaration("ring_window_strict", LockKind::atomic, comparison().rule));
}

TEST_F(PickRecommendation, SeveralClientsGetAKeyedLimiterWithRoomForTwiceTheirPeak) {
  Comparison keyed = comparison(11);
  keyed.needs_table = true;
  EXPECT_EQ(recommend(keyed).lock, LockKind::mutex);
  EXPECT_EQ(recommend(keyed).code,
            "sluice::KeyedLimiter<std::string, sluice::SlidingLog> "
            "limiter{sluice::SlidingLog{sluice::Rate::parse(\"10/s\")}};");
  keyed.algorithms.at(1).table.peak_live_keys = 600'000;
  EXPECT_THAT(recommend(keyed).code, testing::EndsWith("}, {.max_keys = 1200000}};"));
}

TEST_F(PickRecommendation, OverOnePercentOfNeedlessDenialsRulesAnAlgorithmOut) {
  const Recommendation advice = recommend(comparison(11));
  EXPECT_EQ(advice.algorithm, "sliding_log");
  EXPECT_THAT(advice.reason, HasSubstr("Every other algorithm"));
}

TEST_F(PickRecommendation, NeedlessDenialsMustAlsoBeFewAmongTheDenials) {
  Comparison generous = comparison();
  generous.algorithms.back().figures.admitted = 980;
  EXPECT_EQ(recommend(generous).algorithm, "sliding_log");
}

TEST_F(PickRecommendation, ItSaysSoWhenTheTrafficNeverPassesTheLimit) {
  Comparison quiet = comparison();
  for (AlgorithmResult& each : quiet.algorithms)
    each.figures = {1000, 4, 0, 0};
  EXPECT_EQ(recommend(quiet).algorithm, "fixed_window");
  EXPECT_THAT(recommend(quiet).reason, HasSubstr("do not differ"));
  EXPECT_THAT(recommend(quiet).reason, HasSubstr("never passes the limit"));
  EXPECT_EQ(recommend(quiet, Goal::never_exceed).algorithm, "ring_window_strict");
}

TEST_F(PickRecommendation, LeastMemoryTakesTheSmallestAndSaysWhatThatCosts) {
  const Recommendation advice = recommend(comparison(), Goal::least_memory);
  EXPECT_EQ(advice.algorithm, "fixed_window");
  EXPECT_THAT(advice.reason, HasSubstr("19 in a window, against a limit of 10"));
}

TEST_F(PickRecommendation, FastestTakesTheMostAccurateOfThoseWithinTheNoise) {
  Comparison timed = comparison();
  timed.algorithms.front().atomic = LockCosts{.state_bytes = 16, .ns_per_call = 24.5};
  EXPECT_EQ(recommend(timed, Goal::fastest).algorithm, "sliding_log");
  timed.algorithms.front().atomic = LockCosts{.state_bytes = 16, .ns_per_call = 20};
  EXPECT_EQ(recommend(timed, Goal::fastest).algorithm, "fixed_window");
  EXPECT_EQ(recommend(timed, Goal::fastest).lock, LockKind::atomic);
  timed.needs_table = true;  // Atomic's speed is then of no use
  EXPECT_EQ(recommend(timed, Goal::fastest).algorithm, "sliding_log");
}

TEST_F(PickRecommendation, SmoothestTakesTheShortestLongestWait) {
  Comparison waited = comparison();
  for (AlgorithmResult& each : waited.algorithms)
    each.waits = {.longest = 900ms, .mean = 10ms};
  waited.algorithms.at(1).waits = {.longest = 500ms, .mean = 20ms};
  EXPECT_EQ(recommend(waited, Goal::smoothest).algorithm, "sliding_log");
  EXPECT_THAT(recommend(waited, Goal::smoothest).reason, HasSubstr("at most 500.0 ms"));
}

TEST_F(PickRecommendation, ARingWithEnoughBucketsBeatsALargerLog) {
  Comparison tuned = comparison(11);
  tuned.enough_buckets.strict_ring = 50;
  tuned.tuned_ring = result("ring_window_strict", {895, 10, 0, 5}, 500);
  const Recommendation advice = recommend(tuned);
  EXPECT_EQ(advice.result.figures.needless_denials, 5);
  EXPECT_THAT(advice.code, HasSubstr(".buckets = 50, .strict = true"));
  EXPECT_THAT(advice.buckets_advice, HasSubstr("50 buckets are enough for the strict ring"));
}

TEST_F(PickRecommendation, MutexStaysWhereAtomicIsMissingLargeOrNoFaster) {
  const auto expect_mutex = [](const std::optional<LockCosts>& atomic, const char* reason) {
    Comparison changed = comparison();
    changed.algorithms.back().atomic = atomic;
    EXPECT_EQ(recommend(changed).lock, LockKind::mutex);
    EXPECT_THAT(recommend(changed).reason, HasSubstr(reason));
  };
  expect_mutex(std::nullopt, "cannot hold");
  expect_mutex(LockCosts{.state_bytes = 5000, .ns_per_call = 25}, "5,000 bytes against 200");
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
