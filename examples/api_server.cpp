// An API with plans, a strict login, a costly search, an allow-list and a global cap. All of its
// limits are in policy.toml. Try:
//
//   api_server examples/policy.toml 8080 &
//   curl -i -H 'X-Api-Key: pro-123' http://127.0.0.1:8080/search

#include <httplib.h>

#include <exception>
#include <iostream>
#include <stdexcept>
#include <string>

#include <sluice/policy/httplib.hpp>
#include <sluice/policy/toml.hpp>

namespace {

/// A real service looks the key up among its accounts.
sluice::Attributes plan_of(const httplib::Request& request) {
  return {{"plan", request.get_header_value("X-Api-Key") == "pro-123" ? "pro" : "free"}};
}

void greet(const httplib::Request& /*request*/, httplib::Response& response) {
  response.set_content("Hello\n", "text/plain");
}

void log_in(const httplib::Request& request, httplib::Response& response) {
  response.status = request.get_param_value("password") == "sesame" ? 204 : 401;
}

void serve(const char* policy_file, int port) {
  sluice::Policy policy{sluice::read_policy(policy_file)};
  const sluice::http::HttplibMiddleware limit{policy, {.attributes = plan_of}};
  httplib::Server server;
  limit.guard(server);
  server.Get("/(health|items|search)", greet).Post("/upload/.*", greet).Post("/login", log_in);
  if (!server.listen("127.0.0.1", port)) throw std::runtime_error{"cannot listen on that port"};
}

}  // namespace

int main(int count, char** arguments) {
  try {
    if (count != 3) throw std::invalid_argument{"usage: api_server POLICY_FILE PORT"};
    serve(arguments[1], std::stoi(arguments[2]));
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
