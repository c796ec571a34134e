#include <chrono>
#include <string>

#include <sluice/http.hpp>
#include <sluice/sluice.hpp>

#include "http/toy.hpp"
#include "portable/check.hpp"

namespace sluice::portable {

void check_http() {
  using testing::Toy;
  using PerClient = KeyedLimiter<std::string, AnyAlgorithm, ManualClock>;
  tally.subject = "HTTP";
  PerClient limiter{AnyAlgorithm{"fixed_window", Rate{1, std::chrono::minutes{1}}}, ManualClock{}};
  const http::Middleware<Toy, PerClient> limit{
      limiter, {.trusted_proxies = {"10.0.0.0/8"}, .refund_failed = true}};
  const auto get = [&](const char* peer, const char* forwarded_for = "", int status = 200) {
    Toy::Request request;
    request.peer = peer;
    request.fields.emplace("X-Forwarded-For", forwarded_for);
    Toy::Response response;
    limit.handle(request, response, [&] { response.status = status; });
    return response;
  };

  CHECK(get("192.0.2.1:4000", "", 500).status == 500 && limiter.used("192.0.2.1") == 0);
  CHECK(get("192.0.2.1:4000")["RateLimit"] == "\"default\";r=0;t=60");
  const Toy::Response denial = get("[::ffff:192.0.2.1]:4001");
  CHECK(denial.status == 429 && denial["Retry-After"] == "60");
  CHECK(get("10.1.2.3", "192.0.2.1").status == 429);
  CHECK(get("192.0.2.2", "192.0.2.1").status == 200);
  CHECK(get("2001:db8::1").status == 200 && get("2001:db8::2").status == 429);
  CHECK(get("2001:db8:0:1::1").status == 200);
}

}  // namespace sluice::portable
