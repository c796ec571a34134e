#include "pick/replay.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <deque>
#include <filesystem>
#include <ostream>
#include <random>
#include <string>

#include <sluice/sluice.hpp>

#include "pick/built_in_traffic.hpp"
#include "pick/input/read_traffic.hpp"
#include "pick/keyed_replay.hpp"

namespace sluice::pick {

static std::ostream& operator<<(std::ostream& stream, const Figures& figures) {
  return stream << figures.admitted << ", " << figures.worst_window << ", " << figures.over_limit
                << ", " << figures.needless_denials;
}

namespace {

using namespace std::chrono_literals;

Figures figures_of(const Traffic& traffic, std::string_view name, Rate rate, LockKind lock) {
  const EventsByKey groups = group_by_key(traffic);
  const Replay replayed = replay(traffic, groups, make_algorithm(name, {rate}), lock).value();
  return judge(traffic, groups, replayed.verdicts, rate);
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
  EXPECT_EQ(judge(traffic, group_by_key(traffic), {true, false, false, true, true, true}, {3, 1s}),
            (Figures{.admitted = 4, .worst_window = 4, .over_limit = 1, .needless_denials = 1}));
}

TEST(PickReplay, ABurstAcrossTheEdgeNearlyDoublesAFixedWindowButNotTheLog) {
  const Rate rate{100, 1s};
  const Traffic traffic = built_in_traffic(rate, "edge");
  EXPECT_EQ(figures_of(traffic, "fixed_window", rate, LockKind::mutex).worst_window, 199);
  EXPECT_EQ(figures_of(traffic, "sliding_log", rate, LockKind::mutex).worst_window, 100);
}

TEST(PickReplay, BuiltInTrafficIsTheSameEveryTime) {
  const Rate rate{50, 1min};
  EXPECT_EQ(figures_of(built_in_traffic(rate), "weighted_window", rate, LockKind::mutex),
            figures_of(built_in_traffic(rate), "weighted_window", rate, LockKind::mutex));
}

TableCosts table_of(const Traffic& traffic, std::string_view name, Rate rate) {
  return replay_keyed(traffic, make_algorithm(name, {rate})).table;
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

TEST(PickKeys, ThePeakIsWhatAskingEveryKeyAfterEveryCallFinds) {
  for (unsigned seed = 1; seed <= 5; ++seed) {
    std::mt19937 random{seed};
    TrafficBuilder builder;
    for (int call = 0; call < 300; ++call) {
      const Duration time = static_cast<int>(random() % 300) * 50ms;
      const std::string key = std::to_string(random() % 50);
      builder.add(time, key, static_cast<Cost>(random() % 5));
    }
    const Traffic traffic = std::move(builder).finish("", "");
    for (const std::string_view name : AnyAlgorithm::names) {
      const AnyAlgorithm algorithm = make_algorithm(name, {{3, 1s}});
      const std::int64_t peak = replay_keyed(traffic, algorithm).table.peak_live_keys;
      EXPECT_EQ(peak, peak_by_asking_every_key(traffic, algorithm)) << name << ", seed " << seed;
      EXPECT_LT(peak, std::ssize(traffic.keys)) << "no key expired";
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
  const KeyedReplay replayed =
      replay_keyed(one_call_from_each(5000, 0s), make_algorithm("fixed_window", {{1, 1s}}));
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

/// The expected figures come from an independent model in unbounded integers.
void expect_exact(const std::string& file, const FieldNames& fields, Rate rate,
                  const std::array<Figures, 6>& expected, const TimeOptions& times = {}) {
  const std::string path = std::string{SLUICE_TRACES_DIR} + "/" + file;
  if (!std::filesystem::exists(path)) GTEST_SKIP() << "SLUICE_TRACES_DIR does not hold " << file;
  const Traffic traffic = read_traffic_files({path}, {.fields = fields, .times = times});
  for (std::size_t index = 0; index < expected.size(); ++index) {
    const std::string_view name = AnyAlgorithm::names.at(index);
    const Verdicts keyed = replay_keyed(traffic, make_algorithm(name, {rate})).verdicts;
    EXPECT_EQ(judge(traffic, group_by_key(traffic), keyed, rate), expected.at(index)) << name;
    EXPECT_EQ(figures_of(traffic, name, rate, LockKind::mutex), expected.at(index)) << name;
    if (name == "sliding_log" && rate.limit() > Atomic::max_limit<SlidingLog>) continue;
    EXPECT_EQ(figures_of(traffic, name, rate, LockKind::atomic), expected.at(index)) << name;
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
