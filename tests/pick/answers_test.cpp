#include <gmock/gmock.h>

#include <algorithm>
#include <limits>
#include <random>
#include <string>

#include "pick/built_in_traffic.hpp"
#include "pick/comparison.hpp"
#include "pick/output.hpp"
#include "pick/replayed.hpp"

namespace sluice::pick {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

Waits waits_under_a_log(const Traffic& traffic, Rate rate) {
  return Replayed{traffic, "sliding_log", {rate}}.waits;
}

Suggestions suggestions_for(const Traffic& traffic) {
  return suggest_limits(CallsByKey{traffic}.groups(), 1s);
}

TEST(PickSuggestions, EachLeavesItsShareUntouchedInAReplayAndOneLessDoesNot) {
  constexpr std::int64_t clients = 1500;
  for (unsigned seed = 1; seed <= 3; ++seed) {
    std::mt19937 random{seed};
    TrafficBuilder builder;
    for (int call = 0; call < 4 * clients; ++call) {
      const Duration time = static_cast<int>(random() % 12) * 250ms;
      builder.add(time, std::to_string(call % clients), static_cast<Cost>(random() % 1000));
    }
    const Traffic traffic = std::move(builder).finish("", "");
    const Suggestions suggestions = suggestions_for(traffic);
    for (const SuggestedLimit& each : suggestions.limits) {
      const std::int64_t may_be_touched = clients * (1000 - each.clients_per_mille) / 1000;
      EXPECT_EQ(waits_under_a_log(traffic, {each.limit, 1s}).clients_denied, each.clients_touched);
      EXPECT_LE(each.clients_touched, may_be_touched);
      EXPECT_GT(waits_under_a_log(traffic, {each.limit - 1, 1s}).clients_denied, may_be_touched);
    }
    EXPECT_EQ(rate_to_compare(suggestions), (Rate{suggestions.limits.front().limit, 1s}));
  }
}

TEST(PickSuggestions, OneKeyIsComparedAtTheLimitThatMostCallsStayWithin) {
  TrafficBuilder builder;
  for (int call = 0; call < 200; ++call)
    builder.add(call * 1s, "", call + 1);
  const Suggestions suggestions = suggestions_for(std::move(builder).finish("", ""));
  EXPECT_EQ(suggestions.limits.front().limit, 200);
  EXPECT_EQ(rate_to_compare(suggestions), (Rate{198, 1s}));
  EXPECT_THAT(explanation(suggestions), HasSubstr("With one key"));
}

TEST(PickSuggestions, CostsOfNothingOrPastAnyLimitStillGiveAValidRate) {
  const auto for_all = [](Cost cost) {
    TrafficBuilder builder;
    for (int call = 0; call < 10'000; ++call)
      builder.add(0s, "", cost);
    return suggestions_for(std::move(builder).finish("", "")).limits.back();
  };
  EXPECT_EQ(for_all(0).limit, 1);
  EXPECT_EQ(for_all(std::numeric_limits<Cost>::max()).limit, Rate::max_limit);
  EXPECT_EQ(for_all(std::numeric_limits<Cost>::max()).clients_touched, 1);
}

TEST(PickSuggestions, WithHeadroomTheDefaultDeniesNothingOfTrafficRightAtItsPeak) {
  TrafficBuilder builder;
  for (int call = 0; call < 4000; ++call)
    builder.add(call * 1ms, "", 1);
  const Traffic traffic = std::move(builder).finish("", "");
  const Suggestions suggestions = suggestions_for(traffic);
  ASSERT_EQ(suggestions.limits.back().limit, 1000);
  EXPECT_THAT(explanation(suggestions), HasSubstr("sliding_window needs up to 1% more"));
  const auto admitted = [&](Cost limit) {
    return Replayed{traffic, "sliding_window", {Rate{limit, 1s}}}.figures.admitted;
  };
  EXPECT_LT(admitted(1000), 4000);
  EXPECT_EQ(admitted(with_headroom(1000)), 4000);
  EXPECT_EQ(with_headroom(1000), 1009);
  EXPECT_EQ(with_headroom(199), 199);
  EXPECT_EQ(with_headroom(Rate::max_limit), Rate::max_limit);
}

TEST(PickWaits, OverlappingWaitsCountOnceAndACallTooDearHasNone) {
  TrafficBuilder builder;
  for (const Duration time : {0s, 2s, 6s, 10s, 19s})
    builder.add(time, "eager", 1);  // waits 8 s, 4 s within those, and 1 s
  builder.add(0s, "dear", 2);
  builder.add(0s, "calm", 1);
  const Waits waits = waits_under_a_log(std::move(builder).finish("", ""), {1, 10s});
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

TEST(PickOutput, KeysStayTextAndWarningsAreShownInBothForms) {
  TrafficBuilder builder;
  for (const std::string& key :
       {std::string{"\x1b[2J\a\r\n\x7f"}, std::string{"\xc2\x9b\xff"}, std::string(100'000, 'k')}) {
    builder.add(0s, key, 1);
    builder.add(0s, key, 1);
  }
  Traffic traffic = std::move(builder).finish("", "");
  traffic.warnings = {"The times are coarse."};
  traffic.skipped_rows = 4321;
  const CallsByKey calls{traffic};
  const Comparison comparison = compare(traffic, calls.groups(), {Rate{1, 1s}}, 0s);
  const Report report{traffic, calls.groups(), comparison, recommend(comparison)};
  const std::string table = as_table(report);
  const std::string json = as_json(report);
  for (const std::string& output : {table, json}) {
    EXPECT_TRUE(std::all_of(output.begin(), output.end(), [](char each) {
      return each == '\n' || (each >= ' ' && each <= '~');
    }));
    EXPECT_THAT(output, HasSubstr("The times are coarse."));
  }
  EXPECT_THAT(table, HasSubstr(R"("\x1b[2J\x07\r\n\x7f")"));
  EXPECT_THAT(table, HasSubstr("4,321 unreadable rows"));
  EXPECT_LT(table.size(), 5000U);
  EXPECT_THAT(json, HasSubstr(R"("\u009b\ufffd")"));
  EXPECT_THAT(json, HasSubstr(R"("skipped_rows": 4321)"));
}

}  // namespace
}  // namespace sluice::pick
