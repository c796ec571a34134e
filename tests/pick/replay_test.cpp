#include "pick/replay.hpp"

#include <gtest/gtest.h>

#include <array>
#include <filesystem>
#include <ostream>

#include "pick/built_in_traffic.hpp"
#include "pick/input/read_traffic.hpp"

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

/// The expected figures come from an independent model in unbounded integers.
void expect_exact(const std::string& file, const FieldNames& fields, Rate rate,
                  const std::array<Figures, 6>& expected) {
  const std::string path = std::string{SLUICE_TRACES_DIR} + "/" + file;
  if (!std::filesystem::exists(path)) GTEST_SKIP() << "SLUICE_TRACES_DIR does not hold " << file;
  const Traffic traffic = read_traffic_file(path, {.fields = fields});
  for (std::size_t index = 0; index < expected.size(); ++index) {
    const std::string_view name = AnyAlgorithm::names.at(index);
    EXPECT_EQ(figures_of(traffic, name, rate, LockKind::mutex), expected.at(index)) << name;
    EXPECT_EQ(figures_of(traffic, name, rate, LockKind::atomic), expected.at(index)) << name;
  }
}

TEST(PickRealTraffic, AWebServersTsvIsExactOnBothLocks) {
  expect_exact("nasa_19950801.tsv", {"time", "host", ""}, {10, 1min},
               {{{30062, 16, 157, 0},
                 {29954, 10, 0, 0},
                 {29987, 13, 45, 0},
                 {29898, 10, 0, 97},
                 {29772, 15, 51, 387},
                 {30793, 19, 1067, 0}}});
}

TEST(PickRealTraffic, AnUnorderedAccessLogIsExactOnBothLocks) {
  expect_exact("apache_combined.log", {}, {5, 10s},
               {{{9328, 9, 205, 0},
                 {9243, 5, 0, 0},
                 {9243, 5, 0, 0},
                 {9155, 5, 0, 313},
                 {9074, 7, 14, 642},
                 {9587, 9, 683, 0}}});
}

TEST(PickRealTraffic, CallsPricedInTokensAreExactOnBothLocks) {
  expect_exact("azure_llm_code.csv", {"TIMESTAMP", "none", "ContextTokens"}, {400'000, 1min},
               {{{5799, 723782, 814, 0},
                 {5537, 399999, 0, 0},
                 {5496, 449297, 278, 0},
                 {5449, 400000, 0, 505},
                 {6173, 494018, 923, 795},
                 {7728, 799032, 3631, 0}}});
}

}  // namespace
}  // namespace sluice::pick
