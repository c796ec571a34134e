#include <gtest/gtest.h>

#include <sys/wait.h>
#include <unistd.h>

#include <functional>
#include <future>
#include <string>

#include <sluice/redis/detail/calls_in_flight.hpp>

#include "redis/client/counting.hpp"
#include "support/redis_server.hpp"

namespace sluice::testing {
namespace {

// A sanitizer's allocator may be locked at the moment of a fork, and ThreadSanitizer lets the child
// of a process with threads start no more.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr bool is_sanitized = true;
#elif defined(__has_feature)
constexpr bool is_sanitized = __has_feature(address_sanitizer) || __has_feature(thread_sanitizer);
#else
constexpr bool is_sanitized = false;
#endif

pid_t fork_to(const std::function<bool()>& work) {
  const pid_t child = ::fork();
  if (child != 0) return child;
  ::alarm(60);
  ::_exit(work() ? 0 : 1);
}

bool has_succeeded(pid_t child) {
  int status = -1;
  return child > 0 && ::waitpid(child, &status, 0) == child && status == 0;
}

/// False if any reply is another call's.
bool hears_itself(const RedisClient& client, const RedisScript& echo, const std::string& name) {
  for (int call = 0; call < 100; ++call) {
    const std::string word = name + std::to_string(call);
    if (client.run(echo, {{word}, {}}).bytes != word) return false;
  }
  return true;
}

TEST(RedisFork, ParentAndChildEachGetTheirOwnReplies) {
  const RedisServer server;
  const RedisClient client{server.url(), patient()};
  const RedisScript echo{"return KEYS[1]"};
  EXPECT_TRUE(hears_itself(client, echo, "before"));
  const pid_t child = fork_to([&] {
    const pid_t grandchild = fork_to([&] { return hears_itself(client, echo, "grandchild"); });
    return hears_itself(client, echo, "child") && has_succeeded(grandchild);
  });
  EXPECT_TRUE(hears_itself(client, echo, "parent"));
  EXPECT_TRUE(has_succeeded(child));
  EXPECT_TRUE(hears_itself(client, echo, "after"));
}

TEST(RedisFork, AChildDoesNotWaitForACallThatWasEndingInItsParent) {
  if (is_sanitized) GTEST_SKIP() << "a sanitizer does not survive a fork among busy threads";
  detail::CallsInFlight calls;
  Load ending{1, [&] { detail::CallsInFlight::Flight{calls}.end_after([] {}); }};
  for (int forks = 0; forks < 100; ++forks) {
    ending.wait_for_steps(1);
    ASSERT_TRUE(has_succeeded(fork_to([&] {
      calls.wait_for_all();
      return true;
    })));
  }
}

TEST(RedisFork, CallsInFlightOnOtherThreadsStayWithTheParent) {
  if (is_sanitized) GTEST_SKIP() << "a sanitizer does not survive a fork among busy threads";
  const RedisServer server;
  const RedisClient client{server.url(), patient()};
  const RedisScript echo{"return KEYS[1]"};
  const auto hears_later = [&] {
    std::promise<std::string> heard;
    client.run_async(echo, {{"later"}, {}},
                     [&](const ScriptReply& reply) { heard.set_value(outcome(reply)); });
    return heard.get_future().get() == "later";
  };
  Load blocking{3, [&] { EXPECT_TRUE(hears_itself(client, echo, "parent")); }};
  Load asynchronous{1, [&] { EXPECT_TRUE(hears_later()); }};
  for (int forks = 0; forks < 20; ++forks) {
    asynchronous.wait_for_steps(1);
    EXPECT_TRUE(has_succeeded(
        fork_to([&] { return hears_itself(client, echo, "child") && hears_later(); })));
  }
}

}  // namespace
}  // namespace sluice::testing
