#pragma once

#include <gtest/gtest.h>

#include <chrono>
#include <memory>
#include <string>

#include <sluice/sluice.hpp>

#if defined(__linux__)
#include <unistd.h>

#include <filesystem>

#include <sluice/mapped.hpp>
#endif

#if defined(SLUICE_HAS_REDIS)
#include <sluice/redis.hpp>

#include "support/redis_server.hpp"
#endif

// Each of these makes a fresh limiter on one store, for any rule, whose time is the test's clock.
namespace sluice::testing {

template <class Lock>
struct OneLimit {
  template <class A>
  static auto make(const A& rule, const ManualClock& clock) {
    return std::make_shared<RateLimiter<A, ManualClock, Lock>>(rule, clock);
  }
};

struct InTable {
  template <class A>
  static auto make(const A& rule, const ManualClock& clock) {
    return std::make_shared<KeyedLimiter<std::string, A, ManualClock>>(rule, clock);
  }
};

#if defined(__linux__)
struct InFile {
  template <class A>
  static auto make(const A& rule, const ManualClock& clock) {
    const std::filesystem::path path =
        std::filesystem::temp_directory_path() / ("sluice-contract-" + std::to_string(::getpid()));
    auto limiter = std::make_shared<MappedLimiter<A, ManualClock>>(
        path, rule, MappedLimiterOptions<A>{.max_keys = 10}, clock);
    std::filesystem::remove(path);
    return limiter;
  }
};
#endif

template <class Store>
struct BehindAnyLimiter {
  template <class A>
  static auto make(const A& rule, const ManualClock& clock) {
    return std::make_shared<AnyLimiter>(Store::make(rule, clock));
  }
};

#if defined(SLUICE_HAS_REDIS)
struct InRedis {
  static RedisClient client() {
    static RedisServer server;
    static constexpr std::chrono::seconds patience{20};
    static const RedisClient shared{server.url(),
                                    {.connect_timeout = patience, .command_timeout = patience}};
    server.command({"FLUSHALL"});
    return shared;
  }

  template <class A>
  static auto make(const A& rule, const ManualClock& clock) {
    RedisLimiterOptions<A> options{.prefix = "contract"};
    options.on_error = [](const RedisError& error) { ADD_FAILURE() << error.message; };
    options.now = [clock] { return clock.now().time_since_epoch(); };
    options.expiry_margin = std::chrono::hours{1};
    return std::make_shared<RedisLimiter<A>>(client(), rule, options);
  }
};
#endif

using Stores = ::testing::Types<OneLimit<Mutex>, OneLimit<Atomic>, InTable,
#if defined(__linux__)
                                InFile,
#endif
#if defined(SLUICE_HAS_REDIS)
                                InRedis, BehindAnyLimiter<InRedis>,
#endif
                                BehindAnyLimiter<InTable>>;

}  // namespace sluice::testing
