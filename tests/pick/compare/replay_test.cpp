#include "pick/compare/replay.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <deque>
#include <filesystem>
#include <map>
#include <ostream>
#include <random>
#include <string>

#include <sluice/sluice.hpp>

#include "pick/advice/recommendation.hpp"
#include "pick/compare/comparison.hpp"
#include "pick/compare/offered_load.hpp"
#include "pick/compare/replayed.hpp"
#include "pick/input/read_traffic.hpp"
#include "pick/traffic/built_in_traffic.hpp"

namespace sluice::pick {

static std::ostream& operator<<(std::ostream& stream, const Figures& figures) {
  return stream << figures.admitted << ", " << figures.worst_window << ", " << figures.over_limit
                << ", " << figures.needless_denials;
}

namespace {

using namespace std::chrono_literals;

Figures figures_of(const Traffic& traffic, std::string_view name, Rate rate) {
  return Replayed{traffic, name, {rate}}.figures;
}

TEST(PickFigures, EachKeyIsJudgedByItsOwnHalfOpenWindow) {
  const Traffic traffic{.events = {{0s, 2, 0},        // admitted
                                   {0s, 1, 1},        // needlessly denied
                                   {500ms, 2, 0},     // rightly denied
                                   {1s - 1ns, 2, 0},  // admitted, over the limit
                                   {1s - 1ns, 0, 0},  // admitted, and takes nothing
                                   {1s, 1, 0}},       // admitted: the first has just expired
                        .keys = {"a", "b"},
                        .source = "",
                        .reading = ""};
  EXPECT_EQ(
      judge(CallsByKey{traffic}.groups(), {true, false, false, true, true, true}, {Rate{3, 1s}}),
      (Figures{.admitted = 4, .worst_window = 4, .over_limit = 1, .needless_denials = 1}));
}

TEST(PickReplay, ABurstAcrossTheEdgeNearlyDoublesAFixedWindowButNotTheLog) {
  const Rate rate{100, 1s};
  const Traffic traffic = built_in_traffic(rate, "edge");
  EXPECT_EQ(figures_of(traffic, "fixed_window", rate).worst_window, 199);
  EXPECT_EQ(figures_of(traffic, "sliding_log", rate).worst_window, 100);
}

TEST(PickReplay, BuiltInTrafficIsTheSameEveryTime) {
  const Rate rate{50, 1min};
  EXPECT_EQ(figures_of(built_in_traffic(rate), "weighted_window", rate),
            figures_of(built_in_traffic(rate), "weighted_window", rate));
}

TableCosts table_of(const Traffic& traffic, std::string_view name, Rate rate) {
  return Replayed{traffic, name, {rate}}.table;
}

TEST(PickKeys, AKeyIsLiveFromItsChargeUntilNothingCounts) {
  TrafficBuilder builder;
  builder.add(0s, "a", 1);
  builder.add(0s, "free", 0);
  builder.add(0s, "too dear", 3);
  builder.add(500ms, "a", 1);
  builder.add(1s, "b", 1);  // a's window and bucket are fresh again just now, but not its log
  const Traffic traffic = std::move(builder).finish("", "");
  EXPECT_EQ(table_of(traffic, "fixed_window", {2, 1s}).peak_live_keys, 1);
  EXPECT_EQ(table_of(traffic, "token_bucket", {2, 1s}).peak_live_keys, 1);
  EXPECT_EQ(table_of(traffic, "sliding_log", {2, 1s}).peak_live_keys, 2);
}

/// Keeps a limiter for each key, and after each call asks them all what they have used.
std::int64_t peak_by_asking_every_key(const Traffic& traffic, const AnyAlgorithm& algorithm) {
  ManualClock clock;
  std::deque<RateLimiter<AnyAlgorithm, ManualClock, NoLock>> limiters;
  while (limiters.size() < traffic.keys.size())
    limiters.emplace_back(algorithm, clock);
  std::int64_t peak = 0;
  for (const Event& event : traffic.events) {
    clock.set(event.time);
    if (!limiters[event.key].allow_n(event.cost)) continue;
    peak = std::max<std::int64_t>(peak,
                                  std::count_if(limiters.begin(), limiters.end(),
                                                [](const auto& each) { return each.used() > 0; }));
  }
  return peak;
}

Traffic random_traffic(unsigned seed, int calls, unsigned keys) {
  std::mt19937 random{seed};
  TrafficBuilder builder;
  for (int call = 0; call < calls; ++call) {
    const Duration time = static_cast<int>(random() % 300) * 50ms;
    const std::string key = std::to_string(random() % keys);
    builder.add(time, key, static_cast<Cost>(random() % 5));
  }
  return std::move(builder).finish("", "");
}

TEST(PickKeys, ThePeakIsWhatAskingEveryKeyAfterEveryCallFinds) {
  for (unsigned seed = 1; seed <= 5; ++seed) {
    const Traffic traffic = random_traffic(seed, 300, 50);
    for (const std::string_view name : AnyAlgorithm::names) {
      const AnyAlgorithm algorithm{name, {3, 1s}};
      const std::int64_t peak = table_of(traffic, name, {3, 1s}).peak_live_keys;
      EXPECT_EQ(peak, peak_by_asking_every_key(traffic, algorithm)) << name << ", seed " << seed;
      EXPECT_LT(peak, std::ssize(traffic.keys)) << "no key expired";
    }
  }
}

TEST(PickKeys, ThePeakAndItsTimeAreThoseOfAPlainSweep) {
  // Short spans leave the peak possible in every slice of time, so those are sorted in batches.
  for (const Duration step : {Duration{1ns}, Duration{1s}, Duration{24h * 10}}) {
    for (const unsigned longest : {1U, 4U, 500U}) {
      std::mt19937 random{longest};
      TrafficBuilder builder;
      for (int call = 0; call < 3000; ++call)
        builder.add(static_cast<int>(random() % 2000) * step, std::to_string(call), 1);
      const Traffic traffic = std::move(builder).finish("", "");
      const CallsByKey by_key{traffic};
      LiveSpans spans;
      spans.reset(by_key.groups());
      std::map<Duration, int> changes;
      for (const Calls calls : by_key.groups()) {
        const Duration length = static_cast<int>(1 + random() % longest) * step;
        spans.add(calls.key(), length);
        ++changes[calls.front().time()];
        --changes[calls.front().time() + length];
      }
      LivePeak expected;
      std::int64_t live = 0;
      for (const auto& [time, change] : changes) {
        live += change;
        if (live > expected.keys) expected = {live, time};
      }
      EXPECT_THAT(live_peak(spans, traffic.events.front().time, traffic.events.back().time),
                  testing::FieldsAre(expected.keys, expected.time));
    }
  }
}

Traffic one_call_from_each(int keys, Duration gap) {
  TrafficBuilder builder;
  for (int key = 0; key < keys; ++key)
    builder.add(key * gap, std::to_string(key), 1);
  return std::move(builder).finish("", "");
}

TEST(PickKeys, TheTableHasRoomForEveryKeyAtOnce) {
  const Replayed replayed{one_call_from_each(5000, 0s), "fixed_window", {Rate{1, 1s}}};
  EXPECT_EQ(replayed.verdicts, Verdicts(5000, true));
  EXPECT_EQ(replayed.table.peak_live_keys, 5000);
}

TEST(PickKeys, MemoryFollowsTheLiveKeysAndNotAllThatWereSeen) {
  const std::size_t together =
      table_of(one_call_from_each(5000, 0s), "fixed_window", {1, 1s}).bytes;
  const std::size_t in_turn = table_of(one_call_from_each(5000, 1s), "fixed_window", {1, 1s}).bytes;
  EXPECT_GT(together, 5000 * (sizeof(std::string) + sizeof(FixedWindow::State)));
  EXPECT_LT(in_turn, together / 4);
}

TEST(PickKeys, ATableThatStartsInTheMiddleOfTheLogGivesTheSameVerdictsAndHoldsThePeak) {
  const Traffic traffic = random_traffic(1, 20'000, 2000);
  for (const std::string_view name : AnyAlgorithm::names) {
    // It throws if a verdict in the table differs.
    const TableCosts part = Replayed{traffic, name, {Rate{6, 2s}}, {.calls = 500}}.table;
    EXPECT_GT(part.bytes, static_cast<std::size_t>(part.peak_live_keys) * sizeof(std::string));
    EXPECT_GT(part.peak_live_keys, 500) << name;
  }
}

TEST(PickKeys, ASampleOfTheKeysGivesNearlyTheWholeTablesSize) {
  const Traffic traffic = one_call_from_each(40'000, 0s);
  const auto bytes = [&](std::int64_t live_keys) {
    return static_cast<double>(
        Replayed{traffic, "sliding_log", {Rate{1, 1s}}, {.live_keys = live_keys}}.table.bytes);
  };
  EXPECT_NEAR(bytes(20'000) / bytes(40'000), 1, 0.2);
}

TEST(PickKeys, ARingsBytesAreThoseOfAKeyInATable) {
  const auto bytes = [](Cost cost) {
    TrafficBuilder builder;
    for (int call = 0; call < 20; ++call)
      builder.add(call * 1s, call % 2 == 0 ? "a" : "b", cost);
    const Traffic traffic = std::move(builder).finish("", "");
    const Comparison result = compare(traffic, CallsByKey{traffic}.groups(), {Rate{9000, 20s}}, 0s);
    return std::ranges::find(result.algorithms, "ring_window", &AlgorithmResult::name)
        ->mutex.state_bytes;
  };
  EXPECT_EQ(bytes(1), sizeof(RingWindow::State));
  EXPECT_GT(bytes(300), sizeof(RingWindow::State));  // too much for a bucket of one byte
}

TEST(PickKeys, TheDefaultsBytesInATableFollowAKeysCallsAndNotTheLimit) {
  const auto bytes = [](int calls_of_each) {
    TrafficBuilder builder;
    for (int call = 0; call < 2 * calls_of_each; ++call)
      builder.add(call * 1ms, call % 2 == 0 ? "a" : "b", 1);
    const Traffic traffic = std::move(builder).finish("", "");
    const Comparison result = compare(traffic, CallsByKey{traffic}.groups(), {Rate{9000, 20s}}, 0s);
    return result.algorithms.front().mutex.state_bytes;
  };
  EXPECT_EQ(bytes(2), sizeof(SlidingWindow::State));
  EXPECT_GT(bytes(20), sizeof(SlidingWindow::State));
  EXPECT_LE(bytes(20), 400U);
}

TEST(PickReplay, LeavingOutTheQuietKeysChangesNoFigure) {
  const Traffic traffic = random_traffic(2, 2000, 200);
  const CallsByKey calls{traffic};
  for (const Rule& rule : {Rule{.rate = {8, 1s}}, Rule{.rate = {12, 1s}, .buckets = 1, .burst = 7},
                           Rule{.rate = {8, 1s}, .further_rates = {{14, 3s}}}}) {
    const BusyAndQuietKeys keys = separate_quiet_keys(calls.groups(), rule);
    EXPECT_GT(std::min(keys.busy.size(), keys.quiet.size()), 10U);
    for (const AlgorithmResult& result : compare(traffic, calls.groups(), rule, 0s).algorithms) {
      EXPECT_EQ(result.figures, Replayed(traffic, result.name, rule).figures) << result.name;
    }
  }
}

TEST(PickReplay, SeveralLimitsDecideAsTheLibrarysAllOfDoes) {
  const Traffic traffic = random_traffic(3, 1000, 10);
  const Rule rule{.rate = {4, 1s}, .burst = 9, .further_rates = {{15, 5s}}};
  for (const std::string_view name : AnyAlgorithm::names) {
    const std::vector<AnyAlgorithm> each = make_algorithms(name, rule);
    ManualClock clock;
    std::deque<RateLimiter<AllOf<AnyAlgorithm, AnyAlgorithm>, ManualClock, NoLock>> limiters;
    while (limiters.size() < traffic.keys.size())
      limiters.emplace_back(AllOf{each[0], each[1]}, clock);
    Verdicts expected;
    Duration longest_wait{};
    for (const Event& event : traffic.events) {
      clock.set(event.time);
      const Decision decision = limiters[event.key].try_acquire(event.cost);
      expected.push_back(decision.allowed);
      if (decision.can_retry()) longest_wait = std::max(longest_wait, decision.retry_after);
    }
    const Replayed replayed{traffic, name, rule};
    EXPECT_EQ(replayed.verdicts, expected) << name;
    EXPECT_EQ(replayed.waits.longest, longest_wait) << name;
  }
}

TEST(PickWaits, OverlappingWaitsCountOnceAndACallTooDearHasNone) {
  TrafficBuilder builder;
  for (const Duration time : {0s, 2s, 6s, 10s, 19s})
    builder.add(time, "eager", 1);  // waits 8 s, 4 s within those, and 1 s
  builder.add(0s, "dear", 2);
  builder.add(0s, "calm", 1);
  const Waits waits =
      Replayed{std::move(builder).finish("", ""), "sliding_log", {Rate{1, 10s}}}.waits;
  EXPECT_EQ(waits.clients_denied, 2);
  EXPECT_EQ(waits.longest, 8s);
  EXPECT_EQ(waits.mean, Duration{13s} / 3);
  EXPECT_THAT(waits.most_denied, testing::ElementsAre(testing::FieldsAre("eager", 5, 3, 8s, 9s),
                                                      testing::FieldsAre("dear", 1, 1, 0s, 0s)));
}

TEST(PickBuckets, TheCountFoundIsEnoughInAFullReplayAndNoSmallerOneIs) {
  const Rate rate{110, 1s};
  const Traffic traffic = built_in_traffic({100, 1s});
  const auto fewest = [&](std::string_view name) -> std::int64_t {
    for (const std::int64_t buckets : {1, 2, 5, 10, 20, 50, 100, 200, 500, 1000}) {
      const Figures figures = Replayed{traffic, name, {rate, buckets}}.figures;
      if (figures.worst_window <= 121 && denies_few_needlessly(figures, std::ssize(traffic.events)))
        return buckets;
    }
    return 0;
  };
  const EnoughBuckets enough = find_enough_buckets(traffic, CallsByKey{traffic}.groups(), {rate});
  EXPECT_EQ(enough.ring, fewest("ring_window"));
  EXPECT_EQ(enough.strict_ring, fewest("ring_window_strict"));
}

TEST(PickBuckets, NoCountIsEnoughForAStrictRingWhenCallsComeExactlyAWindowApart) {
  TrafficBuilder builder;
  for (int call = 0; call < 10; ++call)
    builder.add(call * 1s, "", 1);
  const Traffic traffic = std::move(builder).finish("", "");
  const EnoughBuckets enough =
      find_enough_buckets(traffic, CallsByKey{traffic}.groups(), {Rate{1, 1s}});
  EXPECT_EQ(enough.ring, 1);
  EXPECT_EQ(enough.strict_ring, std::nullopt);
}

/// Sums each window afresh, and so shares nothing with the picker's own judge.
void expect_denials_only_near_the_limit(const Traffic& traffic, Rate rate) {
  const CallsByKey by_key{traffic};
  const Verdicts verdicts = verdicts_of(traffic, by_key.groups(), "sliding_window", {rate});
  for (const Calls calls : by_key.groups()) {
    for (std::size_t index = 0; index < calls.size(); ++index) {
      const Call& call = calls[index];
      if (verdicts[call.position]) continue;
      Cost left = rate.limit() - calls.cost_of(call);
      for (std::size_t earlier = index;
           earlier-- > 0 && call.time() - calls[earlier].time() < rate.window();) {
        if (verdicts[calls[earlier].position]) left -= calls.cost_of(calls[earlier]);
      }
      ASSERT_LT(left * 100, rate.limit()) << "call " << call.position;
    }
  }
}

/// The expected figures, of all that follow the default, come from an independent model in
/// unbounded integers.
void expect_exact(const std::string& file, const FieldNames& fields, Rate rate,
                  const std::array<Figures, 6>& expected, const TimeOptions& times = {}) {
  const std::string path = std::string{SLUICE_TRACES_DIR} + "/" + file;
  if (!std::filesystem::exists(path)) GTEST_SKIP() << "SLUICE_TRACES_DIR does not hold " << file;
  const Traffic traffic = read_traffic_files({path}, {.fields = fields, .times = times});
  // It throws if a verdict differs in a table or on Atomic.
  const Comparison comparison = compare(traffic, CallsByKey{traffic}.groups(), {rate}, 0s);
  for (std::size_t index = 0; index < expected.size(); ++index) {
    const AlgorithmResult& result = comparison.algorithms.at(index + 1);
    EXPECT_EQ(result.figures, expected.at(index)) << result.name;
  }

  const Recommendation pick = recommend(comparison);
  ASSERT_EQ(pick.algorithm, "sliding_window");
  EXPECT_EQ(pick.result.figures.over_limit, 0);
  expect_denials_only_near_the_limit(traffic, rate);
  if (rate.limit() <= 100) {
    const Figures& of_the_log = expected.at(1);
    EXPECT_EQ(pick.result.figures, of_the_log);
  }
}

TEST(PickRealTraffic, AWebServersTsvIsExactInATableAndOnBothLocks) {
  expect_exact("nasa_19950801.tsv", {"time", "host", ""}, {10, 1min},
               {{{30062, 16, 157, 0},
                 {29954, 10, 0, 0},
                 {29987, 13, 45, 0},
                 {29898, 10, 0, 97},
                 {29772, 15, 51, 387},
                 {30793, 19, 1067, 0}}});
}

TEST(PickRealTraffic, AnUnorderedAccessLogIsExactInATableAndOnBothLocks) {
  expect_exact("apache_combined.log", {}, {5, 10s},
               {{{9328, 9, 205, 0},
                 {9243, 5, 0, 0},
                 {9243, 5, 0, 0},
                 {9155, 5, 0, 313},
                 {9074, 7, 14, 642},
                 {9587, 9, 683, 0}}});
}

TEST(PickRealTraffic, CallsPricedInTokensAreExactInATableAndOnBothLocks) {
  expect_exact("azure_llm_code.csv", {"TIMESTAMP", "none", "ContextTokens"}, {400'000, 1min},
               {{{5799, 723782, 814, 0},
                 {5537, 399999, 0, 0},
                 {5496, 449297, 278, 0},
                 {5449, 400000, 0, 505},
                 {6173, 494018, 923, 795},
                 {7728, 799032, 3631, 0}}});
}

TEST(PickRealTraffic, JsonLinesInMillisecondsAreExactInATableAndOnBothLocks) {
  expect_exact("mooncake_conversation.jsonl", {"timestamp", "none", "input_length"},
               {2'400'000, 1min},
               {{{11461, 3089733, 3733, 0},
                 {11282, 2399996, 0, 0},
                 {11236, 2563868, 146, 0},
                 {11017, 2399978, 0, 919},
                 {11491, 2622792, 758, 378},
                 {11970, 3345479, 5921, 0}}},
               {.unit = TimeUnit{"ms", 1ms}});
}

}  // namespace
}  // namespace sluice::pick
