// The gateway's server with more or less in front of its handler, for bench/http/run to compare.

#include "gateway/server.hpp"

#include <httplib.h>

#include <chrono>
#include <cstdlib>
#include <iostream>
#include <map>
#include <string>

#include <sluice/httplib.hpp>
#include <sluice/keyed_limiter.hpp>

namespace {

void greet(const httplib::Request& /*request*/, httplib::Response& response) {
  response.set_content("Hello\n", "text/plain");
}

/// What the fields cost the server and its client, with no limiter at all.
void greet_with_constant_fields(const httplib::Request& request, httplib::Response& response) {
  greet(request, response);
  response.set_header("X-RateLimit-Limit", "10000000");
  response.set_header("X-RateLimit-Remaining", "9999999");
  response.set_header("X-RateLimit-Reset", "60");
  response.set_header("RateLimit-Policy", R"("default";q=10000000;w=60)");
  response.set_header("RateLimit", R"("default";r=9999999;t=60)");
}

}  // namespace

int main(int count, char** arguments) {
  using sluice::http::Fields;
  using sluice::http::HttplibMiddleware;

  sluice::KeyedLimiter<std::string> limiter{sluice::Rate{10'000'000, std::chrono::minutes{1}}};
  HttplibMiddleware all_fields{limiter};
  HttplibMiddleware ietf_fields{limiter, {.fields = Fields::ietf}};
  HttplibMiddleware no_fields{limiter, {.fields = Fields::retry_after}};
  const std::map<std::string, httplib::Server::Handler> cases{
      {"bare", greet},
      {"constant_fields", greet_with_constant_fields},
      {"all_fields", all_fields(greet)},
      {"ietf_fields", ietf_fields(greet)},
      {"no_fields", no_fields(greet)}};

  if (count != 2 || !cases.contains(arguments[1])) {
    std::cerr << "Name one case:\n";
    for (const auto& [name, handler] : cases) {
      std::cerr << "  " << name << '\n';
    }
    return EXIT_FAILURE;
  }
  gateway::serve(0, cases.at(arguments[1]));
}
