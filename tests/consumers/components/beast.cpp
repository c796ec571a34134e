// A user's program, whose second request is denied.

#include <sluice/beast.hpp>
#include <sluice/keyed_limiter.hpp>

#include <cstdlib>
#include <string>

int main() {
  namespace http = boost::beast::http;
  sluice::KeyedLimiter<std::string> limiter{sluice::Rate::parse("1/h")};
  const sluice::http::BeastMiddleware limit{limiter, {.trusted_proxies = {"10.0.0.0/8"}}};
  const sluice::http::BeastMiddleware with_defaults{limiter};

  const http::request<http::string_body> request{http::verb::get, "/", 11};
  http::response<http::string_body> first;
  http::response<http::string_body> second;
  limit.handle(request, {}, first, [&] { first.body() = "hello"; });
  with_defaults.handle(request, {}, second, [] {});
  return first.body() == "hello" && second.result_int() == 429 ? EXIT_SUCCESS : EXIT_FAILURE;
}
