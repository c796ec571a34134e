#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <string>
#include <string_view>
#include <type_traits>

#include <sluice/algorithm/fixed_window.hpp>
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

struct Reading {
  std::string_view text;
  Rate rate;
};

void expect_readings(std::initializer_list<Reading> readings) {
  for (const auto& [text, rate] : readings) {
    const ParsedRate parsed = Rate::try_parse(text);
    EXPECT_EQ(parsed ? to_string(*parsed) : parsed.error(), to_string(rate)) << text;
  }
}

void expect_refusals(std::initializer_list<std::string_view> texts, std::string_view cause) {
  for (const std::string_view text : texts) {
    EXPECT_TRUE(mentions(Rate::try_parse(text).error(), {cause})) << text;
  }
}

void expect_unit(Duration length, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    expect_readings({{std::string{"7/2000"}.append(name), {7, 2000 * length}}});
  }
}

TEST(Rate, ParsesEveryNameOfAUnitInAnyCase) {
  expect_unit(1ns, {"ns", "nsec", "nanosecond", "nanoseconds"});
  expect_unit(1us, {"us", "\xC2\xB5s", "\xCE\xBCs", "usec", "microsecond", "Microseconds"});
  expect_unit(1ms, {"ms", "msec", "msecs", "millisecond", "MILLISECONDS"});
  expect_unit(1s, {"s", "S", "sec", "secs", "second", "Seconds"});
  expect_unit(1min, {"m", "min", "MIN", "mins", "minute", "Minute", "minutes"});
  expect_unit(1h, {"h", "H", "hr", "hrs", "hour", "HOURS"});
  expect_unit(24h, {"d", "D", "day", "days"});
  for (const char* text : {"10/w", "10/wk", "10/week", "10/1 Weeks"}) {
    expect_readings({{text, {10, 7 * 24h}}});
  }
}

TEST(Rate, ParsesTheNotationsOfOtherLimiters) {
  expect_readings({{"10 per minute", {10, 1min}},
                   {"10 PER 2 Hours", {10, 2h}},
                   {"100 requests per hour", {100, 1h}},
                   {"1 Request per second", {1, 1s}},
                   {"20 calls / 5 min", {20, 5min}},
                   {"40000 tokens per minute", {40'000, 1min}},
                   {"5r/s", {5, 1s}},
                   {"30r/m", {30, 1min}},
                   {"8 req/sec", {8, 1s}},
                   {"5/15m", {5, 15min}},
                   {"10/2hours", {10, 2h}},
                   {" \t5 / 10 s\r\n", {5, 10s}},
                   {"0000000000000000000000005/010s", {5, 10s}}});
}

TEST(Rate, AFractionalLimitBecomesTheSmallestWholeOneOverALongerWindow) {
  expect_readings({{"0.5/s", {1, 2s}},
                   {".5/s", {1, 2s}},
                   {"2.5/s", {5, 2s}},
                   {"0.1/s", {1, 10s}},
                   {"0.125/min", {1, 8min}},
                   {"0.333/s", {333, 1000s}},
                   {"1.1250/s", {9, 8s}},
                   {"1000.125/s", {8001, 8s}},
                   {"10.0/s", {10, 1s}},
                   {"1.50000000000000000000000000/s", {3, 2s}},
                   {"0.5 requests per 1.5s", {1, 3s}}});
}

TEST(Rate, AFractionalWindowIsExactToTheNanosecond) {
  expect_readings({{"1/1.5s", {1, 1500ms}},
                   {"1/1.001s", {1, 1001ms}},
                   {"3/0.1h", {3, 6min}},
                   {"1/0.5week", {1, 84h}},
                   {"1/315619199.999999999s", {1, Rate::max_window - 1ns}}});
}

TEST(Rate, RefusesAFractionThatCannotBeExact) {
  expect_refusals({"1/1000.5ns", "1/1.0000000001s"}, "whole number of nanoseconds");
  expect_refusals({"0.33333333333333333333/s", "1/1.0000000000000000001s",
                   "0.0000000000000000001/s", "99999999999999999999.5/s"},
                  "too many digits");
  expect_refusals({"0.333333333/s", "0.000000000000000001/week", "1/521.9week"}, "the window is");
  expect_refusals({"0.0/s", "999999999999999.5/s"}, "the limit is");
}

TEST(Rate, RefusesAmbiguousTextAndSaysWhy) {
  expect_refusals({"5/M", "5r/15M", "5/MS", "5/Ms"}, "capital M");
  expect_refusals({"1,5/s", "1,000/s", "1/1,5s"}, "comma");
  expect_refusals({"1.000/s", "10.500 per hour", "100.000/day"}, "thousands");
  expect_refusals({"100/month", "100 per 3 Months", "1/mo", "1/mon"}, "months differ in length");
  expect_refusals({"100/month"}, "30day");
  expect_refusals({"5/year", "5/2years", "5/y", "5/yr"}, "years differ in length");
}

TEST(Rate, NeverSkipsAWordThatCouldChangeTheNumber) {
  expect_refusals({"10k/s", "5MB/s", "2 million per day", "1e3/s", "1 000/s", "5rs/s", "5./s",
                   "./s", "1.2.3/s", "5 perhour", "5 requests", "5 r r/s"},
                  "such as 100/s");
  expect_refusals({"5/1h30m", "5/ds", "5/mss", "5/ss", "5/1.s", "5/.s", "5 per", "5 per /s"},
                  "one unit");
}

TEST(Rate, PrintsNoneOfTheOtherNamesOfAUnit) {
  EXPECT_EQ(to_string(Rate::parse("10/week")), "10/7day");
  EXPECT_EQ(to_string(Rate::parse("30r/m")), "30/min");
}

TEST(Rate, AChronoMonthIsAnAverageMonthThatDoesNotResetOnTheFirst) {
  using std::chrono::January;
  using std::chrono::sys_days;
  const FixedWindow monthly{Rate{100, std::chrono::months{1}}, {.alignment = Alignment::clock}};
  EXPECT_EQ(monthly.window(), 30 * 24h + 10h + 29min + 6s);

  const Duration now = sys_days{2027y / January / 15}.time_since_epoch();
  const Duration reset = sys_days{2027y / January / 31}.time_since_epoch() + 6h + 13min + 30s;
  FixedWindow::State state;
  ASSERT_TRUE(monthly.try_charge(state, now, 100));
  EXPECT_EQ(monthly.wait(state, now, 1).count(), (reset - now).count());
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
