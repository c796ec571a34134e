// Compares a policy's check with the bare calls that it stands for, a large policy with a small
// one, and two threads with one. Arguments: the requests of a repetition, and the repetitions.

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <exception>
#include <memory>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <sluice/keyed_limiter.hpp>
#include <sluice/policy.hpp>

#include "support/interleaved.hpp"
#include "support/pin_to_core.hpp"

namespace sluice::bench {
namespace {

using namespace std::chrono_literals;

/// Every request is admitted, and no key expires during the run.
const Rate plenty{1'000'000'000, 24h};
constexpr std::size_t client_count = 1000;
constexpr std::size_t busy_routes = 16;

struct Request {
  std::string address;
  std::string api_key;
  std::string path;
  std::size_t route;
};

std::string route(std::size_t number) {
  return "/api/v1/resource-" + std::to_string(number) + "/";
}

/// Clients of different `network`s share no key.
std::vector<Request> requests_of(int network) {
  std::vector<Request> requests;
  for (std::size_t client = 0; client < client_count; ++client) {
    const std::string host = std::to_string(client / 250) + "." + std::to_string(client % 250);
    requests.push_back({"10." + std::to_string(network) + "." + host,
                        "key-" + std::to_string(network) + "-" + std::to_string(client),
                        route(client % busy_routes) + std::to_string(client),
                        client % busy_routes});
  }
  return requests;
}

/// A request meets three of its limits: one for its address, its plan's, and its route's.
PolicyConfig policy_of(std::size_t limit_count) {
  PolicyConfig config{.limits = {{.name = "address", .per = {"address"}, .rate = plenty},
                                 {.name = "free",
                                  .match = {{"plan", {"free"}}},
                                  .per = {"header.x-api-key"},
                                  .rate = plenty},
                                 {.name = "pro",
                                  .match = {{"plan", {"pro"}}},
                                  .per = {"header.x-api-key"},
                                  .rate = plenty}}};
  for (std::size_t number = 0; config.limits.size() < limit_count; ++number) {
    config.limits.push_back({.name = "route-" + std::to_string(number),
                             .match = {{"path", {route(number) + "*"}}},
                             .per = {"address"},
                             .rate = plenty});
  }
  return config;
}

void check(Policy& policy, const Request& request) {
  const Admission admission = policy.check({{"address", request.address},
                                            {"method", "GET"},
                                            {"path", request.path},
                                            {"header.x-api-key", request.api_key},
                                            {"plan", "pro"}});
  require(admission && admission.limits().size() == 3, "a request did not pass three limits");
}

/// The calls that a check stands for.
class BareLimits {
 public:
  BareLimits() {
    while (by_route_.size() < busy_routes) {
      by_route_.emplace_back(plenty);
    }
  }

  void serve(const Request& request) {
    require(by_address_.try_acquire(request.address) && by_plan_.try_acquire(request.api_key) &&
                by_route_[request.route].try_acquire(request.address),
            "a call was denied");
  }

 private:
  KeyedLimiter<std::string> by_address_{plenty};
  KeyedLimiter<std::string> by_plan_{plenty};
  std::deque<KeyedLimiter<std::string>> by_route_;
};

template <class Serve>
void serve_all(const std::vector<Request>& requests, std::size_t count, Serve serve) {
  for (std::size_t done = 0, next = 0; done < count; ++done) {
    serve(requests[next]);
    if (++next == requests.size()) next = 0;
  }
}

/// A kind of large policy: what its entry of a number adds, and a request that fits just that one.
struct Shape {
  const char* name;
  std::size_t size;
  const char* attribute;
  std::string (*value)(std::size_t number);
  void (*add)(PolicyConfig& config, std::size_t number);
};

std::string address_of(std::size_t number) {
  const std::uint32_t bits = static_cast<std::uint32_t>(number) * 2'654'435'761U;
  return "10." + std::to_string(bits >> 24) + "." + std::to_string(bits >> 16 & 255) + "." +
         std::to_string(bits >> 8 & 255);
}

std::string api_key_of(std::size_t number) {
  return "sk-" + std::to_string(std::uint64_t{number + 1} * 0x9e37'79b9'7f4a'7c15U);
}

void add_limit(PolicyConfig& config, PolicyMatch match) {
  config.limits.push_back(
      {.name = std::to_string(config.limits.size()), .match = std::move(match), .rate = plenty});
}

const std::array<Shape, 5> shapes{{
    {"limits on an address each", 1000, "address", address_of,
     [](PolicyConfig& config, std::size_t number) {
       add_limit(config, {{"address", {address_of(number)}}});
     }},
    {"exemptions of an address each", 10'000, "address", address_of,
     [](PolicyConfig& config, std::size_t number) {
       config.exempt.push_back({{"address", {address_of(number)}}});
     }},
    {"API keys in one list", 100'000, "header.x-api-key", api_key_of,
     [](PolicyConfig& config, std::size_t number) {
       if (number == 0) add_limit(config, {});
       config.limits.back().match["header.x-api-key"].push_back(api_key_of(number));
     }},
    {"overrides of an API key each", 10'000, "header.x-api-key", api_key_of,
     [](PolicyConfig& config, std::size_t number) {
       if (number == 0)
         config.limits.push_back(
             {.name = "customer", .per = {"header.x-api-key"}, .rate = Rate{1, 24h}});
       config.overrides.push_back({.limit = "customer",
                                   .match = {{"header.x-api-key", {api_key_of(number)}}},
                                   .rate = plenty});
     }},
    {"paths like /api/*/rN/*", 1000, "path",
     [](std::size_t number) { return "/api/v2/r" + std::to_string(number) + "/7"; },
     [](PolicyConfig& config, std::size_t number) {
       add_limit(config, {{"path", {"/api/*/r" + std::to_string(number) + "/*"}}});
     }},
}};

/// Every request also meets one limit for all. The requests fit ten entries, spread over the
/// policy.
Contender checks_of(const Shape& shape, std::size_t size, std::size_t count) {
  PolicyConfig config;
  add_limit(config, {});
  std::vector<std::string> values;
  for (std::size_t number = 0; number < size; ++number) {
    shape.add(config, number);
    if (number % (size / 10) == 0) values.push_back(shape.value(number));
  }
  return [&shape, values, count, policy = std::make_shared<Policy>(std::move(config))] {
    const double time = nanoseconds_of([&] {
      for (std::size_t done = 0; done < count; ++done) {
        const Admission admission =
            policy->check({{shape.attribute, values[done % values.size()]}});
        require(admission && (admission.is_exempt() || admission.limits().size() == 2),
                "a request did not fit its entry");
      }
    });
    return time / static_cast<double>(count);
  };
}

void compare_shapes(std::size_t count, int repetitions) {
  for (const Shape& shape : shapes) {
    const std::vector<double> times =
        medians({checks_of(shape, 10, count), checks_of(shape, shape.size, count)}, repetitions);
    std::printf("%6zu %-30s %6.1f ns, %.2f times ten\n", shape.size, shape.name, times[1],
                times[1] / times[0]);
  }
}

void run(std::size_t count, int repetitions) {
  require(count > 0 && repetitions > 0, "the requests and the repetitions must be above 0");
  const std::vector<Request> requests = requests_of(1);
  const std::vector<Request> other_requests = requests_of(2);
  const auto timed = [&](auto serve) -> Contender {
    return [&requests, count, serve] {
      return nanoseconds_of([&] { serve_all(requests, count, serve); }) /
             static_cast<double>(count);
    };
  };

  const auto on_two_threads = [&](auto serve, auto serve_other) -> Contender {
    return [&, serve, serve_other] {
      const auto work = [&](unsigned core) {
        pin_to_core(core);
        serve_all(core == 0 ? requests : other_requests, count, core == 0 ? serve : serve_other);
      };
      const double time = nanoseconds_of([&] {
        const std::jthread one{work, 0U};
        const std::jthread other{work, 1U};
      });
      return time / static_cast<double>(2 * count);
    };
  };
  const auto shared_by_two = [&](auto serve) { return on_two_threads(serve, serve); };
  // Each contender has its own, since a table adapts to being shared.
  const auto bare = [] {
    return [limits = std::make_shared<BareLimits>()](const Request& request) {
      limits->serve(request);
    };
  };
  const auto policy = [](std::size_t limit_count) {
    return [own = std::make_shared<Policy>(policy_of(limit_count))](const Request& request) {
      check(*own, request);
    };
  };

  const std::vector<double> times =
      medians({timed(bare()), timed(policy(20)), timed(policy(1000)), shared_by_two(bare()),
               shared_by_two(policy(20)), on_two_threads(policy(20), policy(20))},
              repetitions);
  std::printf("three bare try_acquire calls  %6.1f ns\n", times[0]);
  std::printf("three limits of 20            %6.1f ns, %.2f times the bare calls\n", times[1],
              times[1] / times[0]);
  std::printf("three limits of 1,000         %6.1f ns, %.2f times those of 20\n", times[2],
              times[2] / times[1]);
  std::printf("two threads make %.2f times the checks of one, and %.2f times the bare calls\n",
              times[1] / times[4], times[0] / times[3]);
  std::printf("with a policy each, they make %.2f times the checks\n", times[1] / times[5]);
  compare_shapes(count, repetitions);
}

}  // namespace
}  // namespace sluice::bench

int main(int argc, char** argv) {
  try {
    sluice::bench::run(argc > 1 ? std::stoul(argv[1]) : 200'000,
                       argc > 2 ? std::stoi(argv[2]) : 15);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\nusage: sluice-bench-policy [REQUESTS [REPETITIONS]]\n", error.what());
    return EXIT_FAILURE;
  }
}
