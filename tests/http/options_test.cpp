#include <gtest/gtest.h>

#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "http/fixture.hpp"

namespace sluice::testing {
namespace {

TEST_P(Http, TheLimitAndWindowCanComeFromTheRequest) {
  const auto site =
      serve(per_minute(1), {.rule = [](const Toy::Request& request) -> std::optional<AnyAlgorithm> {
              if (joined(request.fields, "Plan") == "unlimited") return std::nullopt;
              return FixedWindow{Rate::parse(joined(request.fields, "Plan"))};
            }});
  EXPECT_EQ(site.get({{"Plan", "2/10s"}})["RateLimit-Policy"], R"("default";q=2;w=10)");
  EXPECT_EQ(site.get_each("Plan", {"2/10s", "2/10s", "unlimited", "3/10s", "3/10s"}),
            (Statuses{200, 429, 200, 200, 429}));
  EXPECT_EQ(limit_fields(site.get({{"Plan", "unlimited"}})), FieldLines{});
  clock.advance(10s);
  EXPECT_EQ(site.get({{"Plan", "3/10s"}})["X-RateLimit-Remaining"], "2");
}

std::optional<AnyAlgorithm> rule_in_field(const Toy::Request& request) {
  return Rate::parse(joined(request.fields, "Rule"));
}

TEST_P(Http, RulesWithDifferentWindowsNeverShareACount) {
  for (const Rate usual : {Rate{100, 1s}, Rate{5, 1min}, Rate{1, 1h}}) {
    const auto site = serve(usual, {.rule = rule_in_field});
    int logins = 0;
    for (int second = 0; second < 20; ++second) {
      const Statuses statuses = site.get_each("Rule", {"5/min", "100/s"});
      logins += statuses[0] == 200 ? 1 : 0;
      EXPECT_EQ(statuses[1], 200);
      clock.advance(2s);
    }
    EXPECT_EQ(logins, 5) << to_string(usual);
  }
}

TEST_P(Http, ABlockOnTheKeyThatOnDecisionGetsHoldsUnderEveryRule) {
  std::string seen;
  auto site = serve(Rate{100, 1s}, {.rule = rule_in_field,
                                    .on_decision = [&](const Toy::Request&, std::string_view key,
                                                       const Decision&) { seen = key; }});
  EXPECT_EQ(site.get({{"Rule", "5/min"}}).status, 200);
  ASSERT_EQ(seen, "127.0.0.1");
  site.limiter.block_for(seen, 1h);
  EXPECT_EQ(site.get_each("Rule", {"5/min", "100/s"}), (Statuses{429, 429}));
  EXPECT_EQ(site.get({{"Rule", "5/min"}})["Retry-After"], "3600");
  EXPECT_EQ(site.limiter.used("127.0.0.1 per 1min", Rate{5, 1min}), 1);
}

TEST_P(Http, AKeyThatLooksLikeTheNameOfAnothersCountDoesNotReachIt) {
  const auto site =
      serve(Rate{100, 1s}, {.key = [](const Toy::Request& request,
                                      std::string_view) { return joined(request.fields, "User"); },
                            .rule = rule_in_field});
  EXPECT_EQ(site.get({{"User", "ann"}, {"Rule", "1/min"}}).status, 200);
  EXPECT_EQ(site.get({{"User", "ann per 1min"}, {"Rule", "100/s"}}).status, 200);
  clock.advance(2s);
  EXPECT_EQ(site.get({{"User", "ann"}, {"Rule", "1/min"}}).status, 429);
}

TEST_P(Http, TheKeyCanComeFromTheRequestAndIsNeverSentBack) {
  const auto site = serve(per_minute(1),
                          {.key =
                               [](const Toy::Request& request, std::string_view address) {
                                 return joined(request.fields, "Token").append("@").append(address);
                               },
                           .problem_json = true});
  EXPECT_EQ(site.get_each("Token", {"secret", "other", "secret"}), (Statuses{200, 200, 429}));
  EXPECT_EQ(site.limiter.used("secret@127.0.0.1"), 1);
  const Toy::Response denial = site.get({{"Token", "secret"}});
  EXPECT_EQ((denial.body + ::testing::PrintToString(denial.fields)).find("secret"),
            std::string::npos);
}

TEST_P(Http, ASkippedRequestIsNeitherCountedNorDeniedNorToldOfTheLimit) {
  const auto site =
      serve(per_minute(1), {.skip = [](const Toy::Request& request, std::string_view) {
              return joined(request.fields, "Probe") == "yes";
            }});
  EXPECT_EQ(site.get_each("Probe", {"yes", "no", "no", "yes"}), (Statuses{200, 200, 429, 200}));
  EXPECT_EQ(limit_fields(site.get({{"Probe", "yes"}})), FieldLines{});
}

TEST_P(Http, SkipCanSeeTheClientsWholeAddress) {
  const auto is_exempt = [](const Toy::Request&, std::string_view address) {
    return address == "2001:db8::1";
  };
  const auto site = serve(per_minute(1), {.trusted_proxies = {"127.0.0.1"}, .skip = is_exempt});
  EXPECT_EQ(site.get_each("X-Forwarded-For", {"2001:db8::1", "2001:db8::2",
                                              "2001:db8::1, 2001:db8::2", "2001:db8::1"}),
            (Statuses{200, 200, 429, 200}));
}

TEST_P(Http, ADenialCanBeRewrittenAndKeepsItsFields) {
  const auto site =
      serve(per_minute(1), {.on_denial = [](const Toy::Request& request, Toy::Response& response,
                                            const Decision& denial) {
              response.body = request.path + " was " + std::to_string(response.status) +
                              ", for being " + std::string{to_string(denial.reason)};
              response.status = 403;
            }});
  EXPECT_EQ(site.get().status, 200);
  const Toy::Response denial = site.get();
  EXPECT_EQ(denial.status, 403);
  EXPECT_EQ(denial.body, "/ was 429, for being over_limit");
  EXPECT_EQ(denial["Content-Type"], "text/html");
  EXPECT_EQ(denial["Retry-After"], "60");
}

TEST_P(Http, TheCostCanComeFromTheRequest) {
  const auto site = serve(per_minute(10), {.cost = [](const Toy::Request& request) {
                            return std::stoll(joined(request.fields, "Cost"));
                          }});
  EXPECT_EQ(site.get_each("Cost", {"7", "4", "3", "0", "1"}), (Statuses{200, 429, 200, 200, 429}));
  for (const std::string never_fits : {"11", "-1"}) {
    const Toy::Response denial = site.get({{"Cost", never_fits}});
    EXPECT_EQ(denial.status, 429);
    EXPECT_EQ(denial["Retry-After"], "");
    EXPECT_EQ(denial["RateLimit"], R"("default";r=0)");
  }
}

TEST_P(Http, EachOutcomeIsCountedUnlessItsKindIsRefunded) {
  // What counts after each of: no status, 399, 400, 500, and a handler that throws.
  const auto counts = [&](const std::string& path, const MemorySite::Options& options) {
    const auto site = serve(per_minute(9), options);
    std::vector<Cost> used;
    for (const std::string outcome : {"200", "399", "400", "500", "throw"}) {
      const int status = site.send({"POST", path, {{"Outcome", outcome}}}).status;
      EXPECT_EQ(std::to_string(status), outcome == "throw" ? "500" : outcome);
      used.push_back(site.limiter.used("127.0.0.1"));
    }
    return used;
  };
  for (const std::string path : {"/", "/other"}) {
    SCOPED_TRACE(path);
    EXPECT_EQ(counts(path, {}), (std::vector<Cost>{1, 2, 3, 4, 5}));
    EXPECT_EQ(counts(path, {.refund_failed = true}), (std::vector<Cost>{1, 2, 2, 2, 2}));
    EXPECT_EQ(counts(path, {.refund_successful = true}), (std::vector<Cost>{0, 0, 1, 2, 3}));
  }
}

TEST_P(Http, ARefundShowsInTheFieldsAndADenialRefundsNothing) {
  const auto site = serve(per_minute(2), {.refund_failed = true});
  EXPECT_EQ(site.send({"POST", "/other"})["X-RateLimit-Remaining"], "1");
  EXPECT_EQ(site.get({{"Outcome", "404"}})["X-RateLimit-Remaining"], "1");
  EXPECT_EQ(site.get_each("Outcome", {"200", "200", "200"}), (Statuses{200, 429, 429}));
}

TEST_P(Http, TheHookSeesEveryDecisionAndShadowModeDeniesNone) {
  for (const bool shadow : {false, true}) {
    std::mutex mutex;
    std::string seen;
    const auto site =
        serve(per_minute(1), {.shadow = shadow,
                              .on_decision = [&](const Toy::Request& request, std::string_view key,
                                                 const Decision& decision) {
                                const std::lock_guard guard{mutex};
                                seen.append(request.method).append(" ").append(key).append(" ");
                                seen.append(to_string(decision.reason)).append("\n");
                              }});
    EXPECT_EQ(limit_fields(site.get()).empty(), shadow);
    const Toy::Response second = site.send({.method = "POST"});
    EXPECT_EQ(second.status, shadow ? 200 : 429);
    EXPECT_EQ(limit_fields(second).empty(), shadow);
    const std::lock_guard guard{mutex};
    EXPECT_EQ(seen, "GET 127.0.0.1 admitted\nPOST 127.0.0.1 over_limit\n");
  }
}

}  // namespace
}  // namespace sluice::testing
