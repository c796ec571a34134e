// The latency of an unlimited route on the one-thread server of examples/beast_server.cpp, while
// other clients use a limited route: with Redis healthy, and with Redis stalled for 100 ms at a
// time.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdio>
#include <thread>
#include <vector>

#include "support/beast_example.hpp"
#include "support/redis_server.hpp"

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using sluice::testing::BeastExample;
using sluice::testing::ExampleConnection;
using sluice::testing::RedisServer;

constexpr int rounds = 5;
constexpr auto round_length = 2s;
constexpr int limited_clients = 4;

/// The latencies of one case, in microseconds.
struct Latencies {
  std::vector<double> unlimited;
  std::vector<double> limited;
};

/// Sends a request a millisecond after each response, until `end`.
std::vector<double> time_requests(const BeastExample& server, const char* path,
                                  Clock::time_point end) {
  const ExampleConnection connection{server};
  std::vector<double> latencies;
  for (auto start = Clock::now(); start < end; start = Clock::now()) {
    connection.ask(path);
    latencies.push_back(std::chrono::duration<double, std::micro>{Clock::now() - start}.count());
    std::this_thread::sleep_for(1ms);
  }
  return latencies;
}

/// Redis runs for so short a time between stalls that a server which waited for it would delay far
/// more than one request in a hundred.
void stall(RedisServer& redis, Clock::time_point end) {
  while (Clock::now() < end) {
    redis.freeze();
    std::this_thread::sleep_for(100ms);
    redis.thaw();
    std::this_thread::sleep_for(10ms);
  }
}

void measure(const BeastExample& server, RedisServer* stalling, Latencies& all) {
  const Clock::time_point end = Clock::now() + round_length;
  std::vector<std::vector<double>> limited(limited_clients);
  std::vector<std::jthread> threads;
  for (std::vector<double>& each : limited) {
    threads.emplace_back([&, result = &each] { *result = time_requests(server, "/", end); });
  }
  if (stalling != nullptr) threads.emplace_back([&] { stall(*stalling, end); });
  const std::vector<double> unlimited = time_requests(server, "/health", end);
  threads.clear();

  all.unlimited.insert(all.unlimited.end(), unlimited.begin(), unlimited.end());
  for (const std::vector<double>& each : limited) {
    all.limited.insert(all.limited.end(), each.begin(), each.end());
  }
}

/// Prints one row, and returns its 99th percentile.
double report(const char* name, std::vector<double>& latencies) {
  std::sort(latencies.begin(), latencies.end());
  const auto percentile = [&](std::size_t rank) {
    return latencies[latencies.size() * rank / 100];
  };
  std::printf("%-28s%10zu%10.0f%10.0f%10.0f\n", name, latencies.size(), percentile(50),
              percentile(99), latencies.back());
  return percentile(99);
}

}  // namespace

int main() {
  RedisServer redis;
  const BeastExample server{{redis.url()}};
  Latencies healthy;
  Latencies stalled;
  for (int round = 0; round < rounds; ++round) {
    measure(server, nullptr, healthy);
    measure(server, &redis, stalled);
  }
  std::printf("%-28s%10s%10s%10s%10s\n", "microseconds", "requests", "p50", "p99", "max");
  report("limited, Redis healthy", healthy.limited);
  report("limited, Redis stalling", stalled.limited);
  const double normal = report("unlimited, Redis healthy", healthy.unlimited);
  const double in_stalls = report("unlimited, Redis stalling", stalled.unlimited);
  std::printf("The unlimited route's p99 in stalls is %.2fx of normal.\n", in_stalls / normal);
}
