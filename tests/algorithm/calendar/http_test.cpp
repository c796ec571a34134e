#include <gtest/gtest.h>

#include <sluice/http.hpp>

#include "algorithm/calendar/fixture.hpp"
#include "http/toy.hpp"

namespace sluice::testing {
namespace {

TEST(CalendarOverHttp, TheFieldsHaveTheTrueMonthOrNoWindow) {
  ManualClock clock;
  clock.set(utc(2027y / 2 / 27));
  PlansInMemory plans{Plan{CalendarWindow{3, Period::month}, FixedWindow{Rate{2, 1s}}}, clock};
  const http::Middleware<Toy, PlansInMemory> limit{plans, {.policy_names = {"plan", "burst"}}};
  const auto get = [&] {
    Toy::Response response;
    limit.handle({.peer = "192.0.2.1:4000"}, response, [] {});
    clock.advance(1h);
    return response;
  };
  EXPECT_EQ(get()["RateLimit-Policy"], R"("plan";q=3, "burst";q=2;w=1)");

  const Toy::Response second = get();
  EXPECT_EQ(second["RateLimit-Policy"], R"("plan";q=3;w=2419200, "burst";q=2;w=1)");
  EXPECT_EQ(second["RateLimit"], R"("plan";r=1;t=169200)");
  EXPECT_EQ(second["X-RateLimit-Reset"], "169200");

  EXPECT_EQ(get().status, 200);
  const Toy::Response denial = get();
  EXPECT_EQ(denial.status, 429);
  EXPECT_EQ(denial["Retry-After"], "162000");
}

}  // namespace
}  // namespace sluice::testing
