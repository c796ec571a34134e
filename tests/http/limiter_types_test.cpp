// What the middleware accepts as a limiter, and as its options.

#include <gtest/gtest.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include <sluice/http.hpp>

#include "http/fixture.hpp"
#include "support/refusal.hpp"

namespace sluice::testing {
namespace {

/// Takes a rule when it acquires, but none when it reserves, and its keys only as strings.
struct PlainPermits {
  using Algorithm = AnyAlgorithm;

  [[nodiscard]] AnyAlgorithm rule() const { return real.rule(); }
  Decision try_acquire(const std::string& key, Cost cost) { return real.try_acquire(key, cost); }
  Decision try_acquire(const std::string& key, Cost cost, const AnyAlgorithm& own) {
    return real.try_acquire(key, cost, own);
  }
  Permit<> try_reserve(const std::string& key, Cost cost) { return real.try_reserve(key, cost); }

  MemoryLimiter<AnyAlgorithm> real{per_minute(1)};
};

TEST(LimiterTypes, OneThatReservesOnlyUnderItsOwnRuleServesRefundsOrRulesButNotBoth) {
  using Limit = http::Middleware<Toy, PlainPermits>;
  PlainPermits limiter;
  const auto rule = [](const Toy::Request&) { return per_minute(5); };
  Toy::Response response;
  Limit{limiter, {.refund_successful = true}}.handle({}, response, [] {});
  EXPECT_EQ(limiter.real.used("unknown"), 0);
  Limit{limiter, {.rule = rule}}.handle({}, response, [] {});
  EXPECT_EQ(response["X-RateLimit-Remaining"], "4");
  EXPECT_TRUE(is_refused(
      [&] {
        return Limit{limiter, {.rule = rule, .refund_failed = true}};
      },
      {"no permits under a rule"}));
}

/// Hides what is behind it, which may be several limits and so have no single rule.
struct Opaque {
  using Algorithm = AnyAlgorithm;

  [[nodiscard]] std::optional<AnyAlgorithm> rule() const { return known_rule; }
  Decision try_acquire(std::string_view /*key*/, Cost /*cost*/) const { return answer; }

  Decision answer;
  std::optional<AnyAlgorithm> known_rule{};
};

Toy::Response response_of(const Opaque& limiter,
                          const http::Options<Toy, AnyAlgorithm>& options = {}) {
  Toy::Response response;
  http::Middleware<Toy, const Opaque>{limiter, options}.handle({}, response, [] {});
  return response;
}

TEST(LimiterTypes, WithNoRuleTheFieldsComeFromTheDecisionAlone) {
  Decision answer{.allowed = true,
                  .reason = Reason::admitted,
                  .limit_index = 1,
                  .limit = 50,
                  .window = 1h,
                  .remaining = 7,
                  .reset_after = 90s};
  EXPECT_EQ(response_of({answer}).fields,
            (FieldLines{{"X-RateLimit-Limit", "50"},
                        {"X-RateLimit-Remaining", "7"},
                        {"X-RateLimit-Reset", "90"},
                        {"RateLimit-Policy", R"("limit-2";q=50;w=3600)"},
                        {"RateLimit", R"("limit-2";r=7;t=90)"}}));
  EXPECT_EQ(response_of({answer}, {.policy_names = {"second", "hour"}})["RateLimit"],
            R"("hour";r=7;t=90)");
  answer.limit_index = 0;
  EXPECT_EQ(response_of({answer, TokenBucket{Rate{5, 1h}, {.burst = 50}}})["RateLimit-Policy"],
            R"("default";q=5;w=3600)");
}

TEST(LimiterTypes, ADenialWithNoRuleAndNoWindowDeniesAndStatesNoPolicy) {
  const Toy::Response denial = response_of({Decision{.limit_index = 2}}, {.problem_json = true});
  EXPECT_EQ(denial.status, 429);
  EXPECT_FALSE(denial.fields.contains("RateLimit-Policy"));
  EXPECT_TRUE(denial.body.ends_with(R"(["limit-3"]})"));
}

TEST(ToyFramework, TheClientFieldNamesTheClientBehindAUnixSocket) {
  MemoryLimiter<AnyAlgorithm> limiter{per_minute(1)};
  const http::Middleware<Toy, decltype(limiter)> limit{
      limiter, {.trusted_proxies = {"unix:"}, .client_field = "X-Real-IP"}};
  Toy::Response response;
  limit.handle({.fields = {{"X-Real-IP", "192.0.2.1"}}, .peer = "unix:"}, response, [] {});
  EXPECT_EQ(limiter.used("192.0.2.1"), 1);
}

}  // namespace
}  // namespace sluice::testing
