// The parts of the client that do no I/O, with bytes and times made up.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "redis/client/counting.hpp"

namespace sluice::detail::redis {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr Time origin{1h};

struct RedisPipeline : ::testing::Test {
  CallPtr add() {
    CallPtr call = make_script_call(script, input);
    pipeline.add(call, origin);
    return call;
  }

  const RedisScript script{"return 1"};
  const ScriptCall input{{"k"}, {}};
  Pipeline pipeline{600ms};
  std::vector<Attempt> answered;
};

TEST_F(RedisPipeline, RepliesFindTheirCallsHoweverTheBytesAreCut) {
  script.set_digest("d");
  const CallPtr first = add();
  const CallPtr asking = make_script_call(script, input);
  asking->follows_ask = true;
  pipeline.add(asking, origin);
  const std::string evalsha = "*4\r\n$7\r\nEVALSHA\r\n$1\r\nd\r\n$1\r\n1\r\n$1\r\nk\r\n";
  EXPECT_EQ(pipeline.output().bytes(), evalsha + "*1\r\n$6\r\nASKING\r\n" + evalsha);
  for (const char byte : std::string{"$1\r\na\r\n+OK\r\n$1\r\nb\r\n"}) {
    ASSERT_TRUE(pipeline.receive({&byte, 1}, origin, answered));
  }
  ASSERT_EQ(answered.size(), 2U);
  EXPECT_EQ(answered[0].call, first);
  EXPECT_EQ(answered[1].call, asking);
  EXPECT_EQ(text_of(*answered[1].reply), "b");
  EXPECT_FALSE(pipeline.receive("+unasked\r\n", origin, answered));
}

TEST_F(RedisPipeline, TheScriptOfACallThatTimedOutIsNotTouched) {
  const CallPtr call = add();
  EXPECT_FALSE(pipeline.has_room_for(*call));
  call->is_finished = true;
  ASSERT_TRUE(pipeline.receive("$1\r\nd\r\n", origin, answered));
  EXPECT_EQ(script.digest(), "");
  EXPECT_TRUE(pipeline.has_room_for(*call));
}

TEST_F(RedisPipeline, ItTakesNoMoreCallsThanItsWindow) {
  script.set_digest("d");
  for (std::size_t call = 1; call < pipeline.window().size(); ++call) {
    EXPECT_TRUE(pipeline.has_room_for(*add()));
  }
  EXPECT_FALSE(pipeline.has_room_for(*add()));
}

/// A server that takes 5 ms for each call, and answers all that it has read in one burst.
struct RedisBursts : RedisPipeline {
  RedisBursts() { script.set_digest("d"); }

  void send(std::size_t calls, Duration time) {
    for (std::size_t call = 0; call < calls; ++call) {
      pipeline.add(make_script_call(script, input), origin + time);
    }
  }

  void answer(std::size_t calls, Duration time) {
    std::string bytes;
    for (std::size_t call = 0; call < calls; ++call) {
      bytes += "$1\r\na\r\n";
    }
    EXPECT_TRUE(pipeline.receive(bytes, origin + time, answered));
  }

  const std::size_t first_size = pipeline.window().size();
};

TEST_F(RedisBursts, CallsBehindAPromptReplyDoNotWidenTheWindow) {
  send(1, 0ms);
  send(30, 1ms);
  answer(1, 5ms);
  EXPECT_EQ(pipeline.window().size(), first_size);
}

TEST_F(RedisBursts, NorDoesACallThatWasSentJustBeforeABurst) {
  send(30, 0ms);
  send(1, 149ms);
  answer(30, 150ms);
  answer(1, 155ms);
  EXPECT_EQ(pipeline.window().size(), first_size);
}

TEST_F(RedisBursts, AFarServerThatNeverGetsALoneCallIsStillFoundToBeFar) {
  for (Duration time{}; time < 15s; time += 250ms) {
    const std::size_t calls = std::min<std::size_t>(pipeline.window().size(), 200);
    send(calls, time);
    answer(calls, time + 250ms);
  }
  EXPECT_GE(pipeline.window().size(), 200U);
}

TEST(RedisSendWindow, ItOpensForDistanceAndClosesForAQueue) {
  SendWindow window{600ms};
  window.note_reply({300ms, 1, 300ms});
  window.note_reply({300ms, 90, 300ms});
  EXPECT_EQ(window.size(), 120U);
  window.note_reply({800ms, 120, 800ms});
  EXPECT_EQ(window.size(), 60U);
  EXPECT_LT(window.time_needed(), 600ms);
}

CallPtr call_due(Time deadline) {
  auto call = std::make_shared<Call>();
  call->deadline = deadline;
  return call;
}

TEST(RedisBacklog, ItIsBounded) {
  Backlog backlog{600ms};
  const CallPtr call = call_due(origin + 600ms);
  std::size_t taken = 0;
  while (taken <= Backlog::most_calls && backlog.try_push(call, origin)) {
    ++taken;
  }
  EXPECT_EQ(taken, Backlog::most_calls);
}

TEST(RedisBacklog, ACallWithTooLittleTimeLeftIsDroppedAndTheExcessThenTurnedAway) {
  SendWindow window{600ms};
  window.note_reply({200ms, 10, 200ms});
  Backlog backlog{600ms};
  for (int call = 0; call < 200; ++call) {
    ASSERT_TRUE(backlog.try_push(call_due(origin + 600ms), origin));
  }
  EXPECT_FALSE(backlog.pop_hopeless(window, origin + 300ms));
  EXPECT_TRUE(backlog.pop_hopeless(window, origin + 400ms));
  EXPECT_FALSE(backlog.try_push(call_due(origin + 1s), origin + 400ms));
  EXPECT_TRUE(backlog.try_push(call_due(origin + 2s), origin + 1s));
}

TEST(RedisBreaker, OnlyASecondTimeoutTripsItAndThenOneCallGoesAtATime) {
  Breaker breaker{1s, 500ms};
  EXPECT_FALSE(breaker.note_timeout(origin, origin + 500ms));
  EXPECT_FALSE(breaker.note_timeout(origin + 400ms, origin + 900ms));
  EXPECT_TRUE(breaker.try_enter(origin + 900ms));
  EXPECT_TRUE(breaker.note_timeout(origin + 500ms, origin + 1s));
  EXPECT_FALSE(breaker.try_enter(origin + 1999ms));
  EXPECT_TRUE(breaker.try_enter(origin + 2s));
  EXPECT_FALSE(breaker.try_enter(origin + 2100ms));
  breaker.reset();
  EXPECT_TRUE(breaker.try_enter(origin + 2100ms));
}

TEST(RedisRouter, AKeyGoesToItsOwnerAndElseToAnyMemberThatHasNotFailed) {
  Router router{{parse_url("redis://seed")}};
  router.adopt({{0, slot_count - 1, {{"primary", 1}, {"replica", 2}}}});
  std::vector<ServerId> failed;
  std::vector<std::string> hosts;
  while (const std::optional<ServerId> server = router.server_for("key", failed)) {
    hosts.push_back(router.address_of(*server).host);
    failed.push_back(*server);
  }
  EXPECT_THAT(hosts, ::testing::ElementsAre("primary", "seed", "replica"));
}

TEST(RedisSentinelSchedule, ItKeepsToOneThatAnswersAndMovesOnFromASlowOne) {
  SentinelSchedule schedule{3};
  EXPECT_EQ(schedule.next_to_ask(true, origin), 0U);
  EXPECT_EQ(schedule.next_to_ask(true, origin + 1ms), std::nullopt);
  EXPECT_EQ(schedule.next_to_ask(true, origin + 50ms), 1U);
  schedule.note_answer(1);
  EXPECT_EQ(schedule.next_to_ask(false, origin + 1s), std::nullopt);
  schedule.note_call(origin + 1s);
  EXPECT_EQ(schedule.next_to_ask(false, origin + 1s), 1U);
}

TEST(RedisServerError, OnlyOneThatProvesNothingWasWrittenAllowsAnotherTry) {
  for (const char* error :
       {"LOADING the dataset", "BUSY running a script", "MISCONF no disk",
        "ERR Error running script (call to f_1): @user_script:1: -READONLY no"}) {
    EXPECT_NE(classify(error), Refusal::other) << error;
  }
  for (const char* error : {"BUSYKEY exists", "ERR user_script:1: -READONLY x", "WRONGTYPE", ""}) {
    EXPECT_EQ(classify(error), Refusal::other) << error;
  }
}

TEST(RedisServerError, AForbiddenCommandIsNamedInTheWordsOfEachRelease) {
  for (const char* error :
       {"ERR ACL failure in script: User alice has no permissions to run the 'time' command",
        "ERR The user executing the script can't run this command or subcommand script: 1f, on "
        "@user_script:2."}) {
    const std::string text =
        script_error_text(error, "redis.call('GET', 'k')\nredis.call('TIME')", "", {});
    EXPECT_THAT(text, ::testing::EndsWith(" TIME"));
    EXPECT_THAT(text, Not(HasSubstr("alice")));
  }
}

}  // namespace
}  // namespace sluice::detail::redis
