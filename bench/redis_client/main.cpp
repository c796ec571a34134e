// Measures RedisClient against a server that it starts. It uses only what release 1.0 has, so the
// same program can be built against that.
// Usage: sluice-bench-redis-client [MILLISECONDS [alone|crowd|overload|batch]]

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include <sluice/redis.hpp>

#include "support/redis_proxy.hpp"
#include "support/redis_server.hpp"

namespace {

using namespace std::chrono_literals;
using sluice::testing::RedisServer;
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr const char* counting = "return tostring(redis.call('INCR', KEYS[1]))";

struct Tally {
  double answers_a_second;
  long unanswered;
};

/// Repeats `call`, which says whether it was answered, on each thread.
Tally repeat(int thread_count, Seconds length, const std::function<bool()>& call) {
  std::atomic<long> answered = 0;
  std::atomic<long> unanswered = 0;
  const Clock::time_point start = Clock::now();
  std::vector<std::thread> threads;
  for (int index = 0; index < thread_count; ++index) {
    threads.emplace_back([&] {
      while (Clock::now() - start < length) {
        const bool is_answered = call();
        ++(is_answered ? answered : unanswered);
        // This stands for the work that a caller does with a request that was let through.
        if (!is_answered) std::this_thread::sleep_for(10ms);
      }
    });
  }
  for (std::thread& thread : threads) {
    thread.join();
  }
  return {static_cast<double>(answered) / Seconds{Clock::now() - start}.count(), unanswered};
}

void print(const char* work, const Tally& tally) {
  std::printf("%-48s %8.0f answers/s %8ld unanswered\n", work, tally.answers_a_second,
              tally.unanswered);
}

void measure_alone(const RedisServer& server, Seconds length) {
  const sluice::RedisClient client{server.url()};
  const sluice::RedisScript script{counting};
  const sluice::ScriptCall call{{"alone"}, {}};
  print("1 thread, on loopback",
        repeat(1, length, [&] { return !client.run(script, call).error; }));
}

void measure_crowd(const RedisServer& server, Seconds length) {
  const sluice::testing::SlowProxy proxy{server.port(), 25ms};
  sluice::RedisLimiter limiter{sluice::RedisClient{proxy.url()},
                               sluice::FixedWindow{sluice::Rate{100, 1h}},
                               {.prefix = "crowd"}};
  print("200 threads, 25 ms away", repeat(200, length, [&] {
          return limiter.try_acquire("key").reason != sluice::Reason::store_unavailable;
        }));
}

void measure_overload(const RedisServer& server, Seconds length) {
  const sluice::RedisClient client{server.url()};
  const sluice::RedisScript slow{R"(
    local function now() local t = redis.call('TIME') return t[1] * 1e6 + t[2] end
    local start = now()
    while now() < start + 5000 do end
    return 'done')"};
  const sluice::ScriptCall call{{"overload"}, {}};
  print("200 threads, a server that can answer 200/s",
        repeat(200, length, [&] { return !client.run(slow, call).error; }));
}

void measure_batch(const RedisServer& server) {
  const sluice::RedisClient client{server.url()};
  const sluice::RedisScript script{counting};
  std::vector<sluice::ScriptCall> calls;
  for (int key = 0; key < 100'000; ++key) {
    calls.push_back({{std::to_string(key)}, {}});
  }
  const Clock::time_point start = Clock::now();
  const std::vector<sluice::ScriptReply> replies = client.run_batch(script, calls);
  const Seconds taken = Clock::now() - start;
  const long answered =
      std::ranges::count_if(replies, [](const sluice::ScriptReply& reply) { return !reply.error; });
  print("a batch of 100,000",
        {static_cast<double>(answered) / taken.count(), std::ssize(replies) - answered});
}

}  // namespace

int main(int count, char** words) {
  const std::chrono::milliseconds length{count > 1 ? std::stol(words[1]) : 5000};
  const std::string only = count > 2 ? words[2] : "";
  const auto wants = [&](const char* name) { return only.empty() || only == name; };
  const RedisServer server;
  if (wants("alone")) measure_alone(server, length);
  if (wants("crowd")) measure_crowd(server, length);
  if (wants("batch")) measure_batch(server);
  if (wants("overload")) measure_overload(server, length);
}
