#include <gtest/gtest.h>

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

#include <sluice/http/field_writer.hpp>

#include "http/fixture.hpp"
#include "support/refusal.hpp"

namespace sluice::testing {
namespace {

using TwoLimitSite = Site<MemoryLimiter<TwoLimits>>;
const TwoLimits burst_and_hour{FixedWindow{Rate{2, 1s}}, FixedWindow{Rate{3, 1h}}};

TEST_P(Http, AnAdmissionAndADenialHaveTheseFields) {
  const auto site = serve(SlidingLog{Rate{2, 1min}});
  EXPECT_EQ(limit_fields(site.get()), (FieldLines{{"X-RateLimit-Limit", "2"},
                                                  {"X-RateLimit-Remaining", "1"},
                                                  {"X-RateLimit-Reset", "60"},
                                                  {"RateLimit-Policy", R"("default";q=2;w=60)"},
                                                  {"RateLimit", R"("default";r=1;t=60)"}}));
  clock.set(10s);
  EXPECT_EQ(site.get().body, "got ");
  clock.set(30s - 1ns);
  const Toy::Response denial = site.get();
  EXPECT_EQ(denial.status, 429);
  EXPECT_EQ(denial["Content-Type"], "text/plain");
  EXPECT_EQ(limit_fields(denial), (FieldLines{{"Retry-After", "31"},
                                              {"X-RateLimit-Limit", "2"},
                                              {"X-RateLimit-Remaining", "0"},
                                              {"X-RateLimit-Reset", "41"},
                                              {"RateLimit-Policy", R"("default";q=2;w=60)"},
                                              {"RateLimit", R"("default";r=0;t=31)"}}));
}

TEST_P(Http, AClientThatWaitsExactlyRetryAfterIsAdmittedAndNotASecondSooner) {
  const Rate rate{3, 10s};
  for (const AnyAlgorithm& rule : std::vector<AnyAlgorithm>{
           FixedWindow{rate}, SlidingLog{rate}, SlidingWindow{rate}, RingWindow{rate},
           RingWindow{rate, {.strict = true}}, WeightedWindow{rate}, TokenBucket{rate}}) {
    const auto site = serve(rule);
    EXPECT_EQ(site.get_each("Call", {"1", "2", "3"}), (Statuses{200, 200, 200}));
    clock.advance(1234ms);
    const std::chrono::seconds wait{std::stoi(site.get()["Retry-After"])};
    clock.advance(wait - 1s);
    EXPECT_EQ(site.get()["Retry-After"], "1");
    clock.advance(1s);
    EXPECT_EQ(site.get().status, 200);
  }
}

TEST_P(Http, ThePolicyIsTheRateAsItIsNowAndNotTheBurst) {
  auto site = serve(TokenBucket{Rate{10, 1min}, {.burst = 3}});
  const Toy::Response response = site.get();
  EXPECT_EQ(response["RateLimit-Policy"], R"("default";q=10;w=60)");
  EXPECT_EQ(response["X-RateLimit-Limit"], "3");
  site.limiter.reconfigure(TokenBucket{Rate{999'999'999'999'999, 250ms}});
  EXPECT_EQ(site.get()["RateLimit-Policy"], R"("default";q=999999999999999;w=1)");
}

TEST_P(Http, AWindowOfNoWholeSecondsIsRestatedWithoutOverstatingTheRate) {
  const auto policy = [&](Rate rate) { return serve(FixedWindow{rate}).get()["RateLimit-Policy"]; };
  EXPECT_EQ(policy({10, 100ms}), R"("default";q=100;w=1)");
  EXPECT_EQ(policy({10, 300ms}), R"("default";q=33;w=1)");
  EXPECT_EQ(policy({30, 1500ms}), R"("default";q=40;w=2)");
}

TEST_P(Http, AClientBlockedForGoodIsToldNoWait) {
  auto site = serve(per_minute(1));
  site.limiter.block_for("127.0.0.1", never);
  const Toy::Response denial = site.get();
  EXPECT_EQ(denial.status, 429);
  EXPECT_EQ(denial["Retry-After"] + denial["X-RateLimit-Reset"], "");
  EXPECT_EQ(denial["RateLimit"], R"("default";r=0)");
}

TEST_P(Http, SeveralPoliciesAreAllListedAndTheBindingOneIsReported) {
  const TwoLimitSite site{
      GetParam(), {.policy_names = {"burst", "hour"}, .problem_json = true}, burst_and_hour, clock};
  EXPECT_EQ(limit_fields(site.get()),
            (FieldLines{{"X-RateLimit-Limit", "2"},
                        {"X-RateLimit-Remaining", "1"},
                        {"X-RateLimit-Reset", "1"},
                        {"RateLimit-Policy", R"("burst";q=2;w=1, "hour";q=3;w=3600)"},
                        {"RateLimit", R"("burst";r=1;t=1)"}}));
  EXPECT_EQ(site.get().status, 200);
  EXPECT_EQ(site.get()["RateLimit"], R"("burst";r=0;t=1)");
  clock.advance(1s);
  EXPECT_EQ(site.get()["RateLimit"], R"("hour";r=0;t=3599)");

  const Toy::Response denial = site.get();
  EXPECT_EQ(denial["Retry-After"], "3599");
  EXPECT_EQ(denial["Content-Type"], "application/problem+json");
  EXPECT_EQ(
      nlohmann::json::parse(denial.body),
      (nlohmann::json{{"type", "https://iana.org/assignments/http-problem-types#quota-exceeded"},
                      {"title", "Too Many Requests"},
                      {"status", 429},
                      {"violated-policies", {"hour"}}}));
}

TEST_P(Http, ABlockLongerThanEveryWindowIsNotReportedToResetBeforeItEnds) {
  TwoLimitSite site{GetParam(), {}, burst_and_hour, clock};
  site.limiter.block_for("127.0.0.1", 2h);
  const Toy::Response denial = site.get();
  EXPECT_EQ(denial["Retry-After"], "7200");
  EXPECT_EQ(denial["X-RateLimit-Reset"], "7200");
}

template <class... Rule>
Toy::Response written(const http::FieldWriter& writer, const Decision& decision,
                      const Rule&... rule) {
  Toy::Response response;
  writer.write(decision, rule..., [&](std::string_view name, const std::string& value) {
    Toy::set_field(response, name, value);
  });
  return response;
}

TEST(FieldWriter, ADenialWithNoWaitStillAsksForASecond) {
  EXPECT_EQ(written(http::FieldWriter{http::Fields::ietf}, {.limit = 1, .window = 1min}).fields,
            (FieldLines{{"Retry-After", "1"},
                        {"RateLimit-Policy", R"("default";q=1;w=60)"},
                        {"RateLimit", R"("default";r=0;t=1)"}}));
}

TEST(FieldWriter, WritesWhatTheMiddlewareWouldFromADecisionAndItsRule) {
  const TokenBucket rule{Rate{10, 1min}, {.burst = 3}};
  MemoryLimiter<TokenBucket> limiter{rule};
  EXPECT_EQ(
      written(http::FieldWriter{http::Fields::all, {"api"}}, limiter.try_acquire("a", 2), rule)
          .fields,
      (FieldLines{{"X-RateLimit-Limit", "3"},
                  {"X-RateLimit-Remaining", "1"},
                  {"X-RateLimit-Reset", "12"},
                  {"RateLimit-Policy", R"("api";q=10;w=60)"},
                  {"RateLimit", R"("api";r=1;t=6)"}}));
}

TEST(FieldWriter, DrawsNoWaitFromARuleThatDidNotMakeTheDecision) {
  MemoryLimiter<FixedWindow> limiter{FixedWindow{Rate{5, 1min}}};
  const TokenBucket other{Rate{10, 1min}};
  EXPECT_EQ(written(http::FieldWriter{}, limiter.try_acquire("a", 5), other)["RateLimit"],
            R"("default";r=0;t=60)");
}

TEST_P(Http, EachOfSeveralLimitsHasItsOwnCostAndANameByDefault) {
  const TwoLimitSite site{GetParam(),
                          {.cost =
                               [](const Toy::Request&) {
                                 return Costs<2>{0, 2};
                               },
                           .refund_failed = true},
                          burst_and_hour,
                          clock};
  EXPECT_EQ(site.get({{"Outcome", "404"}})["X-RateLimit-Remaining"], "3");
  EXPECT_EQ(site.get()["RateLimit"], R"("limit-2";r=1;t=3600)");
  EXPECT_EQ(site.get().status, 429);
}

TEST_P(Http, APolicysNameStaysTextInTheFieldsAndTheBody) {
  const std::string name = R"(a";q=9, "b\"],"x":["\)";
  const auto site = serve(per_minute(1), {.policy_names = {name}, .problem_json = true});
  EXPECT_EQ(site.get()["RateLimit-Policy"], R"("a\";q=9, \"b\\\"],\"x\":[\"\\";q=1;w=60)");
  EXPECT_EQ(nlohmann::json::parse(site.get().body).at("violated-policies"),
            nlohmann::json::array({name}));
}

TEST_P(Http, NamesThatNoFieldCanCarryAreRefused) {
  for (const std::string& name :
       std::vector<std::string>{"a\r\nSet-Cookie: b", {"a\0b", 3}, "caf\xc3\xa9", "\x7f"}) {
    EXPECT_TRUE(is_refused([&] { return serve(per_minute(1), {.policy_names = {name}}); },
                           {"printable ASCII"}));
  }
  EXPECT_TRUE(is_refused(
      [&] {
        return serve(per_minute(1), {.policy_names = {"a", "b"}});
      },
      {"policy_names", "1, not 2"}));
  EXPECT_TRUE(is_refused(
      [&] {
        return TwoLimitSite{GetParam(), {.policy_names = {"a", "a"}}, burst_and_hour, clock};
      },
      {R"("a" twice)"}));
}

TEST_P(Http, FieldsCanBeChosenOrTurnedOff) {
  const auto names_with = [&](http::Fields fields) {
    const auto site = serve(per_minute(1), {.fields = fields});
    EXPECT_EQ(site.get().status, 200);
    std::string names;
    for (const auto& field : limit_fields(site.get())) {
      names += field.first + " ";
    }
    return names;
  };
  EXPECT_EQ(names_with(http::Fields::none), "");
  EXPECT_EQ(names_with(http::Fields::retry_after), "Retry-After ");
  EXPECT_EQ(names_with(http::Fields::ietf), "RateLimit RateLimit-Policy Retry-After ");
  EXPECT_EQ(names_with(http::Fields::x_ratelimit),
            "Retry-After X-RateLimit-Limit X-RateLimit-Remaining X-RateLimit-Reset ");
}

TEST_P(Http, AFullTableIsAnswered503WithNoWordOfTheQuota) {
  const MemorySite site{
      GetParam(),
      {.trusted_proxies = {"127.0.0.1"}, .problem_json = true},
      per_minute(1),
      KeyedLimiterOptions<AnyAlgorithm>{.max_keys = 1, .when_full = WhenFull::deny},
      clock};
  EXPECT_EQ(site.get_each("X-Forwarded-For", {"192.0.2.1", "192.0.2.1"}), (Statuses{200, 429}));
  clock.advance(20s);
  const Toy::Response denial = site.get();
  EXPECT_EQ(denial.status, 503);
  EXPECT_EQ(limit_fields(denial), (FieldLines{{"Retry-After", "40"}}));
  EXPECT_EQ(nlohmann::json::parse(denial.body).at("status"), 503);
  clock.advance(40s);
  EXPECT_EQ(site.get().status, 200);
}

}  // namespace
}  // namespace sluice::testing
