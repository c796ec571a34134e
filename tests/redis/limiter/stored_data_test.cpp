#include <gtest/gtest.h>

#include <chrono>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "redis/limiter/fixture.hpp"
#include "support/refusal.hpp"

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

class StoredData : public RedisLimiterFixture {
 protected:
  const std::string name = "sluice:{secret}";

  /// Every call reports the key, and leaves it as it is.
  void expect_unreadable(SharedLimiter& limiter, std::string_view cause) {
    const std::string before = command({"DUMP", name});
    EXPECT_EQ(limiter.try_acquire("secret").reason, Reason::store_unavailable);
    EXPECT_EQ(limiter.peek("secret").reason, Reason::store_unavailable);
    EXPECT_FALSE(limiter.charge("secret", 1));
    EXPECT_FALSE(limiter.block_for("secret", 1s));
    EXPECT_EQ(errors.size(), 4U);
    for (const RedisError& error : take_errors()) {
      EXPECT_EQ(error.kind, RedisError::Kind::unreadable) << error.message;
      EXPECT_TRUE(mentions(error.message, {cause}));
      EXPECT_FALSE(mentions(error.message, {"secret"}));
    }
    EXPECT_EQ(command({"DUMP", name}), before);
  }
};

TEST_F(StoredData, OfAnUnknownVersionIsReported) {
  SharedLimiter limiter = make(Rate{5, 1s});
  EXPECT_TRUE(limiter.allow("secret"));
  command({"SETRANGE", name, "2", "\2"});
  expect_unreadable(limiter, "version 2");
}

TEST_F(StoredData, OfAnotherProgramIsReported) {
  SharedLimiter limiter = make(Rate{5, 1s});
  for (const std::string& value : std::vector<std::string>{"", "7", "sl", std::string(2000, 'x')}) {
    command({"SET", name, value});
    expect_unreadable(limiter, "did not write");
  }
  command({"DEL", name});
  command({"HSET", name, "count", "1"});
  expect_unreadable(limiter, "WRONGTYPE");
}

TEST_F(StoredData, ThatIsCutShortIsReported) {
  for (const AnyAlgorithm& rule : every_algorithm(Rate{500, 1s})) {
    SharedLimiter limiter = make(rule);
    EXPECT_TRUE(limiter.reset("secret"));
    for (int call = 0; call < 80; ++call, now += 1ms)
      EXPECT_TRUE(limiter.allow("secret"));
    const std::string whole = command({"GET", name});
    for (std::size_t size = 4; size < whole.size(); size += size + 24 < whole.size() ? 7U : 1U) {
      command({"SET", name, whole.substr(0, size)});
      expect_unreadable(limiter, "cut short");
      ASSERT_FALSE(HasFailure()) << rule.name() << ", " << size << " of " << whole.size();
    }
  }
}

TEST_F(StoredData, ThatOneLimitCannotReadLeavesTheOthersUncharged) {
  command({"SET", name + ":1", "7"});
  SharedPair limiter = make_pair({Rate{5, 1s}, Rate{9, 1s}});
  EXPECT_EQ(limiter.try_acquire("secret").reason, Reason::store_unavailable);
  EXPECT_EQ(command({"KEYS", "*"}), name + ":1");
  EXPECT_EQ(take_errors().size(), 1U);
}

TEST_F(StoredData, ServesTwoRulesSideBySide) {
  for (const Kind kind : every_kind()) {
    const std::string_view key = name_of(kind);
    SharedLimiter old_release = make({key, Rate{5, 1min}});
    SharedLimiter new_release = make({key, Rate{8, 30s}, {.buckets = 7}});
    int by_old = 0;
    int by_new = 0;
    for (int round = 0; round < 20; ++round) {
      by_old += old_release.allow(key) ? 1 : 0;
      by_new += new_release.allow(key) ? 1 : 0;
    }
    EXPECT_EQ(by_old, 3) << key;
    EXPECT_EQ(by_new, 5) << key;
  }
}

// Each rule would carry the count into a window that ends after the other's.
TEST_F(StoredData, IsNotKeptAliveByDenialsUnderTwoRules) {
  const Rate rate{1, 1min};
  SharedLimiter old_release = make(FixedWindow{rate, {.alignment = Alignment::clock}});
  SharedLimiter new_release =
      make(FixedWindow{rate, {.alignment = Alignment::clock, .offset = 30s}});
  EXPECT_TRUE(old_release.allow("key"));
  now += 30s;
  EXPECT_FALSE(new_release.allow("key"));
  now += 30s;
  EXPECT_FALSE(old_release.allow("key"));
  now += 30s;
  EXPECT_TRUE(new_release.allow("key"));
  EXPECT_EQ(take_errors().size(), 1U) << "the two rules clash";
}

}  // namespace
}  // namespace sluice::testing
