// An HTTP server with a limit for each client, in memory or shared through Redis, or with all the
// limits of a policy file. Try:
//
//   gateway --limit 5/10s &
//   curl -i http://127.0.0.1:8080/

#include <httplib.h>

#include <cstdlib>
#include <exception>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <sluice/httplib.hpp>
#include <sluice/redis.hpp>
#include <sluice/sluice.hpp>

#include "client_and_global.hpp"
#include "log.hpp"
#include "policy_server.hpp"
#include "server.hpp"
#include "settings.hpp"

namespace gateway {
namespace {

void greet(const httplib::Request& /*request*/, httplib::Response& response) {
  response.set_content("Hello\n", "text/plain");
}

/// `policies` names each of the limiter's limits.
template <class Limiter>
void serve_behind(Limiter& limiter, const std::vector<std::string>& policies,
                  const Settings& settings) {
  const auto log_shadow_denial = [&](const httplib::Request& request, std::string_view client,
                                     const sluice::Decision& decision) {
    if (!settings.shadow || decision.allowed) return;
    log("would deny " + request.method + " from " + std::string{client} + ": " +
        std::string{to_string(decision.reason)} + " (" +
        policies.at(static_cast<std::size_t>(decision.limit_index)) + ")");
  };
  sluice::http::HttplibMiddleware limit{limiter,
                                        {.trusted_proxies = settings.trusted_proxies,
                                         .policy_names = policies,
                                         .shadow = settings.shadow,
                                         .on_decision = log_shadow_denial}};
  serve(settings.port, limit(greet));
}

/// `make_limiter(policy, algorithm)` decides where the counts are kept.
template <class MakeLimiter>
void serve_with(MakeLimiter make_limiter, const Settings& settings) {
  auto clients = make_limiter("client", {settings.algorithm, settings.limit});
  if (!settings.global_limit) return serve_behind(clients, {"client"}, settings);

  auto global = make_limiter("global", {settings.algorithm, *settings.global_limit});
  ClientAndGlobal both{clients, global};
  serve_behind(both, {"client", "global"}, settings);
}

void serve_from_memory(const Settings& settings) {
  const auto make_limiter = [](const std::string& /*policy*/, const sluice::AnyAlgorithm& rule) {
    return sluice::KeyedLimiter<std::string, sluice::AnyAlgorithm>{rule};
  };
  serve_with(make_limiter, settings);
}

void serve_from_redis(const Settings& settings) {
  const sluice::RedisClient redis{*settings.redis};
  const auto log_error = [](const sluice::RedisError& error) { log("Redis: " + error.message); };
  const auto make_limiter = [&](const std::string& policy, const sluice::AnyAlgorithm& rule) {
    // Two algorithms on one prefix would clash, so each has keys of its own. The sliding window
    // takes the ring's, since usage carries over between those two.
    const bool is_sliding = settings.algorithm == "sliding_window";
    const std::string prefix =
        "gateway:" + (is_sliding ? "ring_window" : settings.algorithm) + ":" + policy;
    return sluice::RedisLimiter<sluice::AnyAlgorithm>{
        redis, rule, {.prefix = prefix, .on_error = log_error}};
  };
  serve_with(make_limiter, settings);
}

}  // namespace
}  // namespace gateway

int main(int count, char** arguments) {
  try {
    const std::optional<gateway::Settings> settings = gateway::read_settings(count, arguments);
    if (!settings) return EXIT_SUCCESS;
    if (settings->policy) {
      gateway::serve_policy(*settings->policy, settings->port, settings->admin_socket);
    } else if (settings->redis) {
      gateway::serve_from_redis(*settings);
    } else {
      gateway::serve_from_memory(*settings);
    }
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    gateway::log(error.what());
    return EXIT_FAILURE;
  }
}
