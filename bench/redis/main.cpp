// Compares RedisLimiter with a bare INCR, on a server that it starts. Argument: the repetitions.
// With fewer than the default it skips the huge log, which takes long to fill.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <hiredis/hiredis.h>

#include <sluice/redis.hpp>
#include <sluice/sluice.hpp>

#include "support/redis_server.hpp"

namespace sluice::bench {
namespace {

using namespace std::chrono_literals;
using testing::RedisServer;
using Keys = std::span<const std::string>;

constexpr std::size_t batch = 64;
constexpr std::size_t calls_per_run = 16 * batch;

struct Contender {
  std::string name;
  /// Makes one call for each key.
  std::function<void(Keys)> call;
  std::vector<double> times{};
  std::vector<double> server_times{};
};

void require(bool holds, const char* fault) {
  if (!holds) throw std::runtime_error{fault};
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

/// All that the server's process has used, reading and writing its sockets too.
double server_microseconds(const RedisServer& server) {
  const std::string info = server.command({"INFO", "cpu"}).text;
  const auto seconds = [&](std::string_view name) {
    return std::stod(info.substr(info.find(name) + name.size()));
  };
  return 1e6 * (seconds("used_cpu_sys:") + seconds("used_cpu_user:"));
}

Contender bare_increment(const RedisServer& server) {
  const std::shared_ptr<redisContext> context{redisConnect("127.0.0.1", server.port()), redisFree};
  require(context && context->err == 0, "cannot connect");
  return {"bare INCR", [context](Keys keys) {
            for (const std::string& key : keys) {
              const std::unique_ptr<void, void (*)(void*)> reply{
                  redisCommand(context.get(), "INCR %b", key.data(), key.size()), freeReplyObject};
              require(reply != nullptr, "INCR failed");
            }
          }};
}

/// What any limiter on the server's clock has to do, with no arithmetic.
Contender least_script(const RedisClient& client) {
  const auto script = std::make_shared<RedisScript>(
      "redis.call('TIME') redis.call('GET', KEYS[1]) "
      "redis.call('SET', KEYS[1], ARGV[1], 'PX', '60000') return ''");
  return {"TIME, GET, SET", [script, runner = client](Keys keys) mutable {
            for (const std::string& key : keys) {
              require(!runner.run(*script, {{"least:" + key}, {key}}).error, "the script failed");
            }
          }};
}

void add_limiter(std::vector<Contender>& contenders, const RedisClient& client,
                 std::string_view name) {
  // Never reached, and slow enough that every key stays stored.
  const auto limiter = std::make_shared<RedisLimiter<AnyAlgorithm>>(
      client, AnyAlgorithm{name, Rate{10'000, 24h}},
      RedisLimiterOptions<AnyAlgorithm>{.prefix = std::string{name}});
  const auto check = [](const Decision& decision) {
    require(decision.reason == Reason::admitted, "a call was not admitted");
  };
  contenders.push_back({std::string{name}, [=](Keys keys) {
                          for (const std::string& key : keys) {
                            check(limiter->try_acquire(key));
                          }
                        }});
  contenders.push_back({"  in batches of 64", [=](Keys keys) {
                          for (; !keys.empty(); keys = keys.subspan(batch)) {
                            std::ranges::for_each(limiter->try_acquire_batch(keys.first(batch), 1),
                                                  check);
                          }
                        }});
}

void time_one_run(Contender& contender, Keys keys, const RedisServer& server) {
  const double server_before = server_microseconds(server);
  const auto start = std::chrono::steady_clock::now();
  contender.call(keys);
  const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
  contender.times.push_back(time.count() / calls_per_run);
  contender.server_times.push_back((server_microseconds(server) - server_before) / calls_per_run);
}

void compare_speed(const RedisServer& server, const RedisClient& client, int repetitions) {
  std::vector<std::string> keys;
  for (std::size_t index = 0; index < calls_per_run; ++index) {
    keys.push_back("client-" + std::to_string(index));
  }
  std::vector<Contender> contenders{bare_increment(server), least_script(client)};
  for (const std::string_view name : AnyAlgorithm::names) {
    add_limiter(contenders, client, name);
  }
  for (int repetition = 0; repetition < repetitions; ++repetition) {
    for (Contender& contender : contenders) {
      time_one_run(contender, keys, server);
    }
  }
  std::printf("%-20s %8s %12s %14s %8s\n", "case", "us/call", "x INCR rate", "server us/call",
              "x least");
  for (const Contender& contender : contenders) {
    const double time = median(contender.times);
    std::printf("%-20s %8.1f %12.2f %14.1f %8.2f\n", contender.name.c_str(), time,
                median(contenders[0].times) / time, median(contender.server_times),
                median(contender.server_times) / median(contenders[1].server_times));
  }
}

std::int64_t scripts_run(const RedisServer& server) {
  return server.statistic("cmdstat_evalsha:calls=") + server.statistic("cmdstat_eval:calls=");
}

/// Calls one key for half a second, and prints what that took.
void time_hot_key(const RedisServer& server, const RedisClient& client, const char* name,
                  const AnyAlgorithm& rule, Cost slack) {
  RedisLimiter<AnyAlgorithm> limiter{client, rule, {.prefix = "hot", .slack = slack}};
  require(limiter.reset("key"), "a reset failed");
  const std::int64_t scripts_before = scripts_run(server);
  const auto start = std::chrono::steady_clock::now();
  std::chrono::duration<double> time{};
  double calls = 0;
  for (; time < 500ms; time = std::chrono::steady_clock::now() - start) {
    for (std::size_t call = 0; call < batch; ++call, ++calls) {
      require(limiter.try_acquire("key").reason != Reason::store_unavailable, "a call failed");
    }
  }
  std::printf("%-28s %6lld %12.0f %14.1f\n", name, static_cast<long long>(slack),
              calls / time.count(),
              calls / static_cast<double>(scripts_run(server) - scripts_before));
}

void compare_slack(const RedisServer& server, const RedisClient& client) {
  std::printf("\n%-28s %6s %12s %14s\n", "one hot key", "slack", "calls/s", "calls/script");
  for (const Cost slack : {0, 1000}) {
    time_hot_key(server, client, "default, under its limit", Rate{1'000'000'000, 1s}, slack);
    time_hot_key(server, client, "bucket, over its limit", TokenBucket{Rate{100'000, 1s}}, slack);
  }
}

/// The longest script on a log that is offered 300,000 entries, by the server's own slow log.
void report_longest_script(const RedisServer& server, const RedisClient& client) {
  Duration now = 1h;
  RedisLimiter<AnyAlgorithm> limiter{
      client,
      SlidingLog{Rate{1'000'000, 5min}},
      {.prefix = "long", .now = [&] { return now += 1ms; }, .expiry_margin = 1h}};
  const auto print_longest = [&](const char* name) {
    std::int64_t longest = 0;
    for (const auto& entry : server.command({"SLOWLOG", "GET", "128"}).elements) {
      longest = std::max(longest, entry.elements[2].integer);
    }
    std::printf("%-28s %8lld\n", name, static_cast<long long>(longest));
    server.command({"SLOWLOG", "RESET"});
  };
  std::printf("\nthe longest script on a log of 300,000 admissions, in us; 0 is under 200\n");
  server.command({"CONFIG", "SET", "slowlog-log-slower-than", "200"});
  server.command({"SLOWLOG", "RESET"});
  Permit<> oldest = limiter.try_reserve("key", 10);
  const std::vector<std::string> keys(100, "key");
  for (int round = 0; round < 2990; ++round) {
    require(limiter.try_acquire_batch(keys).back().allowed, "a call was not admitted");
  }
  print_longest("admitting");
  require(oldest.refund(), "a refund failed");
  print_longest("refunding the oldest");
  require(limiter.allow("key", SlidingLog{Rate{1'000'000, 270s}}), "a call was not admitted");
  print_longest("a shorter window");
}

void report_memory(const RedisServer& server, const RedisClient& client) {
  std::printf("\nbytes a key at 100/min, after 1 admission and after 100 spread over the window\n");
  for (const std::string_view name : AnyAlgorithm::names) {
    Duration now = 1h;
    RedisLimiter<AnyAlgorithm> limiter{
        client, {name, Rate{100, 1min}}, {.prefix = "api", .now = [&] { return now; }}};
    const auto bytes_after = [&](int admissions) {
      require(limiter.reset("203.0.113.200"), "a reset failed");
      for (int count = 0; count < admissions; ++count, now += 590ms) {
        require(limiter.try_acquire("203.0.113.200").reason == Reason::admitted,
                "a call was not admitted");
      }
      return server.command({"MEMORY", "USAGE", "api:{203.0.113.200}"}).text;
    };
    const std::string first = bytes_after(1);
    std::printf("%-20s %8s %8s\n", std::string{name}.c_str(), first.c_str(),
                bytes_after(100).c_str());
  }
}

}  // namespace
}  // namespace sluice::bench

int main(int argc, char** argv) {
  try {
    const int repetitions = argc > 1 ? std::stoi(argv[1]) : 31;
    sluice::bench::require(repetitions > 0, "the repetitions must be 1 or more");
    const sluice::testing::RedisServer server;
    const sluice::RedisClient client{server.url()};
    sluice::bench::compare_speed(server, client, repetitions);
    sluice::bench::compare_slack(server, client);
    sluice::bench::report_memory(server, client);
    if (repetitions >= 31) sluice::bench::report_longest_script(server, client);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "sluice-bench-redis: %s\n", error.what());
    return 1;
  }
}
