#include <gtest/gtest.h>

#include <string>
#include <string_view>

#include <sluice/http.hpp>

#include "http/fixture.hpp"

namespace sluice::testing {
namespace {

/// A framework whose responses the middleware can read.
struct ReadableToy : Toy {
  static std::string response_field(const Response& response, std::string_view name) {
    return response[std::string{name}];
  }
};

struct Nest {
  using Limit = http::Middleware<ReadableToy, MemoryLimiter<AnyAlgorithm>>;

  Nest(const AnyAlgorithm& outside, const AnyAlgorithm& inside,
       http::Fields fields = http::Fields::all)
      : outer_limiter{outside},
        inner_limiter{inside},
        outer{outer_limiter, {.fields = fields, .policy_names = {"outer"}}},
        inner{inner_limiter, {.fields = fields, .policy_names = {"inner"}}} {}

  [[nodiscard]] Toy::Response get(bool reaches_inner = true) const {
    Toy::Response response;
    outer.handle({}, response, [&] {
      if (reaches_inner) inner.handle({}, response, [] {});
    });
    return response;
  }

  MemoryLimiter<AnyAlgorithm> outer_limiter;
  MemoryLimiter<AnyAlgorithm> inner_limiter;
  Limit outer;
  Limit inner;
};

TEST(Nested, TheFieldsAreThoseOfTheLimitWithTheLeastLeft) {
  const Nest tight_inside{per_minute(100), per_minute(2)};
  EXPECT_EQ(tight_inside.get()["RateLimit-Policy"], R"("inner";q=2;w=60)");
  EXPECT_EQ(tight_inside.get()["X-RateLimit-Remaining"], "0");
  EXPECT_EQ(tight_inside.get().status, 429);
  EXPECT_EQ(tight_inside.get(false)["X-RateLimit-Remaining"], "96");

  const Nest tight_outside{per_minute(2), per_minute(100)};
  EXPECT_EQ(tight_outside.get()["RateLimit"], R"("outer";r=1;t=60)");
}

TEST(Nested, OfTwoWithAsMuchLeftTheSlowerBindsUnderEitherSetOfFields) {
  const AnyAlgorithm hourly = FixedWindow{Rate{2, 1h}};
  for (const http::Fields fields : {http::Fields::ietf, http::Fields::x_ratelimit}) {
    for (const Toy::Response& response :
         {Nest{hourly, per_minute(2), fields}.get(), Nest{per_minute(2), hourly, fields}.get()}) {
      EXPECT_TRUE((response["RateLimit"] + response["X-RateLimit-Reset"]).ends_with("3600"));
    }
  }
}

TEST(Nested, AdmissionsAreComparedToo) {
  const Nest nest{per_minute(100), per_minute(2)};
  Toy::Response response;
  auto outer = nest.outer.admit({}, response);
  nest.inner.admit({}, response).finish(response);
  outer.finish(response);
  EXPECT_EQ(response["RateLimit"], R"("inner";r=1;t=60)");
}

}  // namespace
}  // namespace sluice::testing
