#pragma once

#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include <sluice/redis.hpp>

#include "support/process.hpp"
#include "support/refusal.hpp"

namespace sluice::testing {

using namespace std::chrono_literals;
using ErrorKind = RedisError::Kind;

/// Timeouts that a busy machine does not reach.
inline RedisClientOptions patient(int pool_size = 8) {
  return {.connect_timeout = 20s, .command_timeout = 20s, .pool_size = pool_size};
}

/// Counts its runs in each of its keys, so that a call lost or sent twice shows.
inline constexpr const char* counting_source =
    "local n for _, key in ipairs(KEYS) do n = redis.call('INCR', key) end return tostring(n)";

/// The count, or else the error's text.
inline std::string outcome(const ScriptReply& reply) {
  return reply.error ? reply.error->message : reply.bytes;
}

struct Counter {
  [[nodiscard]] ScriptReply run(std::string key = "hits") const {
    return client.run(script, {{std::move(key)}, {}});
  }

  [[nodiscard]] std::string count(std::string key = "hits") const {
    return outcome(run(std::move(key)));
  }

  [[nodiscard]] std::vector<std::string> count_each(const std::vector<std::string>& keys) const {
    std::vector<ScriptCall> calls;
    for (const std::string& key : keys) {
      calls.push_back({{key}, {}});
    }
    std::vector<std::string> outcomes;
    for (const ScriptReply& reply : client.run_batch(script, calls)) {
      outcomes.push_back(outcome(reply));
    }
    return outcomes;
  }

  RedisClient client;
  RedisScript script{counting_source};
};

inline ::testing::AssertionResult failed_as(const ScriptReply& reply, ErrorKind kind,
                                            std::initializer_list<std::string_view> parts = {}) {
  if (!reply.error || reply.error->kind != kind) {
    return ::testing::AssertionFailure() << "the outcome is: " << outcome(reply);
  }
  return mentions(reply.error->message, parts);
}

/// Threads that repeat a step until this is stopped or destroyed.
class Load {
 public:
  Load(int threads, const std::function<void()>& step) {
    for (int index = 0; index < threads; ++index) {
      threads_.emplace_back([this, step] {
        for (; !is_stopping_; ++steps_) {
          step();
        }
      });
    }
  }
  ~Load() { stop(); }

  void wait_for_steps(int count) const {
    const int goal = steps_ + count;
    EXPECT_TRUE(eventually([&] { return steps_ >= goal; }));
  }

  /// The number of steps made.
  int stop() {
    is_stopping_ = true;
    for (std::thread& thread : std::exchange(threads_, {})) {
      thread.join();
    }
    return steps_;
  }

 private:
  std::atomic<bool> is_stopping_ = false;
  std::atomic<int> steps_ = 0;
  std::vector<std::thread> threads_;
};

}  // namespace sluice::testing
