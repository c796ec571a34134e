#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>
#include <limits>
#include <string_view>
#include <type_traits>

#include <sluice/rate.hpp>

#include "support/refusal.hpp"

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view largest_limit_text = "999999999999999";

static_assert(Rate{100, 1s}.limit() == 100 && Rate{100, 1s}.window() == 1s);
static_assert(Rate{5, 1min} == Rate{5, 60'000ms} && Rate{1, 1s} != Rate{60, 1min});
static_assert(!std::is_constructible_v<Rate, double, std::chrono::seconds>);

template <Cost Limit>
concept MakesAConstantRate = requires {
  typename std::integral_constant<Cost, Rate{Limit, 1s}.limit()>;
};
static_assert(MakesAConstantRate<1> && !MakesAConstantRate<0>);

TEST(Rate, TakesBothEndsOfItsRanges) {
  EXPECT_EQ((Rate{1, 1us}.window()), 1000ns);
  EXPECT_EQ((Rate{999'999'999'999'999, 3653 * 24h}.limit()), Rate::max_limit);
}

TEST(Rate, RefusesALimitOutOfRangeWithTheValueAndTheRange) {
  EXPECT_TRUE(is_refused([] { return Rate{0, 1s}; }, {"limit", "0", largest_limit_text}));
  EXPECT_TRUE(is_refused([] { return Rate{-7, 1s}; }, {"limit", "-7", largest_limit_text}));
  EXPECT_TRUE(is_refused([] { return Rate(Rate::max_limit + 1, 1s); },
                         {"1000000000000000", largest_limit_text}));
  EXPECT_TRUE(is_refused([] { return Rate(std::numeric_limits<std::uint64_t>::max(), 1s); },
                         {"limit", largest_limit_text}));
}

TEST(Rate, RefusesAWindowOutOfRangeWithTheValueAndTheRange) {
  EXPECT_TRUE(is_refused([] { return Rate{1, 999ns}; }, {"window", "999", "3653"}));
  EXPECT_TRUE(is_refused([] { return Rate{1, 0s}; }, {"window", "3653"}));
  EXPECT_TRUE(is_refused([] { return Rate{1, -5s}; }, {"window", "-5", "3653"}));
  EXPECT_TRUE(is_refused([] { return Rate{1, 3653 * 24h + 1ns}; }, {"window", "3653"}));
}

TEST(Rate, AHugeWindowNeverWrapsIntoAValidOne) {
  EXPECT_TRUE(is_refused([] { return Rate{1, std::chrono::hours::max()}; }, {"window"}));
  EXPECT_TRUE(is_refused([] { return Rate{1, std::chrono::hours::min()}; }, {"window"}));
  // In nanoseconds this is 2^64 and 0.29 s.
  EXPECT_TRUE(is_refused([] { return Rate{1, 18'446'744'074s}; }, {"window"}));
}

TEST(Rate, TakesAFloatingWindowUnlessItIsNotFinite) {
  using Seconds = std::chrono::duration<double>;
  using Limits = std::numeric_limits<double>;
  EXPECT_EQ((Rate{1, 1.5s}.window()), 1500ms);
  EXPECT_TRUE(is_refused([] { return Rate{1, Seconds{Limits::infinity()}}; }, {"window"}));
  EXPECT_TRUE(is_refused([] { return Rate{1, Seconds{Limits::quiet_NaN()}}; }, {"window"}));
}

TEST(Rate, ParsesEveryUnit) {
  EXPECT_EQ(Rate::parse("100/s"), Rate(100, 1s));
  EXPECT_EQ(Rate::parse("5/10s"), Rate(5, 10s));
  EXPECT_EQ(Rate::parse("600/min"), Rate(600, 1min));
  EXPECT_EQ(Rate::parse("1/250ms"), Rate(1, 250ms));
  EXPECT_EQ(Rate::parse("10000/h"), Rate(10'000, 1h));
  EXPECT_EQ(Rate::parse("50/day"), Rate(50, 24h));
}

TEST(Rate, PrintsInAFormThatParsesBack) {
  EXPECT_EQ(to_string(Rate{100, 1s}), "100/s");
  EXPECT_EQ(to_string(Rate{5, 10s}), "5/10s");
  for (const Rate rate : {Rate{1, 1us}, Rate{7, 999'983ns}, Rate{3, 90min}, Rate{2, 1500ms},
                          Rate{Rate::max_limit, 3653 * 24h}}) {
    EXPECT_EQ(Rate::parse(to_string(rate)), rate) << to_string(rate);
  }
}

TEST(Rate, TryParseReturnsTheRate) {
  const ParsedRate parsed = Rate::try_parse("5/10s");
  ASSERT_TRUE(parsed.has_value());
  EXPECT_TRUE(static_cast<bool>(parsed));
  EXPECT_EQ(*parsed, Rate(5, 10s));
  EXPECT_EQ(parsed->limit(), 5);
}

TEST(Rate, BadTextGetsTheSameErrorFromParseAndTryParse) {
  for (const std::string_view text : {"",
                                      "/",
                                      "100",
                                      "100/",
                                      "/s",
                                      "ten/s",
                                      "1.5/s",
                                      "-1/s",
                                      "-99999999999999999999/s",
                                      "0/s",
                                      "100/0s",
                                      "100/-1s",
                                      "100/5",
                                      "100/fortnight",
                                      "100/s/s",
                                      "100/sx",
                                      "1/999ns",
                                      "1/3654day",
                                      "1000000000000000/s",
                                      "18446744073709551617/s",
                                      "1/18446744074s",
                                      "1/18446744073709551617s"}) {
    const ParsedRate parsed = Rate::try_parse(text);
    ASSERT_FALSE(parsed.has_value()) << text;
    EXPECT_FALSE(static_cast<bool>(parsed)) << text;
    EXPECT_FALSE(parsed.error().empty()) << text;
    EXPECT_TRUE(is_refused([text] { return Rate::parse(text); }, {parsed.error()}));
  }
}

TEST(Rate, AParseErrorNamesItsCause) {
  EXPECT_TRUE(mentions(Rate::try_parse("100/fortnight").error(), {"fortnight", "min"}));
  EXPECT_TRUE(mentions(Rate::try_parse("0/s").error(), {"limit", largest_limit_text}));
  EXPECT_TRUE(mentions(Rate::try_parse("1/3654day").error(), {"3654", "3653"}));
}

TEST(Rate, ParsingReadsNoFurtherThanItsView) {
  EXPECT_EQ(Rate::parse(std::string_view{"3/seconds"}.substr(0, 3)), Rate(3, 1s));
}

}  // namespace
}  // namespace sluice::testing
