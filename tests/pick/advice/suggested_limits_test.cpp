#include "pick/advice/suggested_limits.hpp"

#include <gmock/gmock.h>

#include <limits>
#include <random>
#include <string>

#include "pick/compare/replayed.hpp"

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

}  // namespace
}  // namespace sluice::pick
