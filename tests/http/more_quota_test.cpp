// The parameter `t` of the field RateLimit.

#include <gtest/gtest.h>

#include <chrono>
#include <random>
#include <string>
#include <string_view>

#include <sluice/http.hpp>

#include "http/fixture.hpp"

namespace sluice::testing {
namespace {

/// Stands for a limiter in a remote store, which a request may ask only once.
template <class A>
struct AskedOnce {
  using Algorithm = A;

  [[nodiscard]] A rule() const { return real.rule(); }
  Decision try_acquire(std::string_view key, CostOf<A> cost) { return real.try_acquire(key, cost); }
  Decision peek(std::string_view key, CostOf<A> cost) {
    ADD_FAILURE() << "a second round trip";
    return real.peek(key, cost);
  }

  MemoryLimiter<A>& real;
};

template <class L>
std::string rate_limit_field(L& limiter) {
  Toy::Response response;
  http::Middleware<Toy, L>{limiter}.handle({}, response, [] {});
  return response["RateLimit"];
}

Cost parameter(const std::string& field, const std::string& name) {
  return std::stoll(field.substr(field.find(";" + name + "=") + 3));
}

TEST_P(Http, ASpentBucketHasMoreQuotaWithItsNextToken) {
  auto site = serve(TokenBucket{Rate{100, 1min}});
  ASSERT_TRUE(site.limiter.allow_n("127.0.0.1", 99));
  const Toy::Response last = site.get();
  EXPECT_EQ(last["RateLimit"], R"("default";r=0;t=1)");
  EXPECT_EQ(last["X-RateLimit-Reset"], "60");
}

TEST(MoreQuota, InMemoryItIsExactAndElsewhereNeverEarly) {
  for (const std::string_view name : AnyAlgorithm::names) {
    SCOPED_TRACE(name);
    ManualClock clock;
    MemoryLimiter<AnyAlgorithm> limiter{AnyAlgorithm{name, Rate{7, 10min}}, clock};
    AskedOnce<AnyAlgorithm> remote{limiter};
    std::mt19937 random{1};
    for (int call = 0; call < 400; ++call) {
      clock.advance(std::chrono::milliseconds{random() % 200'000});
      const bool is_remote = call % 2 == 0;
      const std::string field = is_remote ? rate_limit_field(remote) : rate_limit_field(limiter);
      const Duration wait = limiter.peek("unknown", parameter(field, "r") + 1).retry_after;
      const Cost exact = std::chrono::ceil<std::chrono::seconds>(wait).count();
      ASSERT_GE(parameter(field, "t"), exact);
      if (!is_remote || name == "token_bucket" || name == "fixed_window") {
        ASSERT_EQ(parameter(field, "t"), exact);
      }
    }
  }
}

TEST(MoreQuota, OfSeveralLimitsItIsTheBindingOnes) {
  using Two = AllOf<AnyAlgorithm, AnyAlgorithm>;
  for (const std::string_view name : AnyAlgorithm::names) {
    SCOPED_TRACE(name);
    const Two rule{AnyAlgorithm{FixedWindow{Rate{1000, 24h}}}, AnyAlgorithm{name, Rate{2, 1min}}};
    ManualClock clock;
    MemoryLimiter<Two> near{rule, clock};
    MemoryLimiter<Two> far{rule, clock};
    AskedOnce<Two> remote{far};
    const Cost told_in_memory = parameter(rate_limit_field(near), "t");
    const Cost told_remotely = parameter(rate_limit_field(remote), "t");
    const Cost exact =
        std::chrono::ceil<std::chrono::seconds>(near.peek("unknown", {0, 2}).retry_after).count();
    EXPECT_EQ(told_in_memory, exact);
    EXPECT_GE(told_remotely, exact);
    EXPECT_LE(told_remotely, 2 * exact);
  }
}

}  // namespace
}  // namespace sluice::testing
