// Runs the code of docs/recipes.md. Its limits are by the minute or the hour, so the counts here do
// not depend on how fast the test runs; where one could, a test asks only what must hold anyway.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <httplib.h>

#include <chrono>
#include <filesystem>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "support/process.hpp"
#include "support/redis_server.hpp"

// What the recipes leave to their reader.
namespace {

struct Reply {
  int status = 200;
  std::string retry_after{};

  [[nodiscard]] std::string header(std::string_view name) const {
    return name == "retry-after" ? retry_after : "";
  }
};

std::vector<std::string> events;
std::string url_of_redis;

void page_the_operator(std::string_view text) {
  events.emplace_back(text);
}

void write_log(std::string_view line) {
  events.emplace_back(line);
}

void give_up(std::string_view url) {
  events.push_back("gave up " + std::string{url});
}

Reply get(std::string_view url) {
  events.push_back("got " + std::string{url});
  return url == "/busy" ? Reply{429, "3600"} : Reply{};
}

std::string look_up_plan(std::string_view key) {
  return key == "paid" ? "pro" : "free";
}

std::string redis_url() {
  return url_of_redis;
}

}  // namespace

#include "recipes.inc"

namespace {

using ::testing::ElementsAre;

/// The recipes name their files relative to the working folder.
class Recipe : public ::testing::Test {
 protected:
  void SetUp() override {
    events.clear();
    std::filesystem::current_path(folder_.path());
  }

  void TearDown() override { std::filesystem::current_path(former_folder_); }

  template <class Call>
  static int count_true(int calls, Call call) {
    int count = 0;
    while (calls-- > 0)
      count += call() ? 1 : 0;
    return count;
  }

 private:
  std::filesystem::path former_folder_ = std::filesystem::current_path();
  sluice::testing::TemporaryFolder folder_;
};

TEST_F(Recipe, LimitsAFunction) {
  for (int call = 0; call < 50; ++call)
    send_alert("fire");
  EXPECT_EQ(events.size(), 10U);
}

TEST_F(Recipe, LimitsEachClient) {
  EXPECT_EQ(count_true(150, [] { return answer("192.0.2.1") == 200; }), 100);
  EXPECT_EQ(answer("192.0.2.2"), 200);
}

TEST_F(Recipe, GivesEachPlanItsLimit) {
  std::filesystem::copy_file(SLUICE_PROJECT_FOLDER "/examples/policy.toml", "policy.toml");
  httplib::Server server;
  protect(server);
  server.Get("/", [](const httplib::Request&, httplib::Response&) {});
  httplib::Client client{"127.0.0.1", server.bind_to_any_port("127.0.0.1")};
  std::thread serving{[&] { server.listen_after_bind(); }};
  const auto is_served = [&](const char* key) {
    const httplib::Result result = client.Get("/", {{"X-Api-Key", key}});
    return result && result->status == 200;
  };
  EXPECT_EQ(count_true(70, [&] { return is_served("unpaid"); }), 60);
  EXPECT_EQ(count_true(70, [&] { return is_served("paid"); }), 70);
  server.stop();
  serving.join();
}

TEST_F(Recipe, ObeysAnotherApisRetryAfter) {
  for (const char* url : {"/a", "/busy", "/b"})
    fetch(url);
  EXPECT_THAT(events, ElementsAre("got /a", "got /busy", "gave up /busy", "gave up /b"));
}

TEST_F(Recipe, SharesALimitThroughAFile) {
  EXPECT_EQ(count_true(30, [] { return may_send_mail("a"); }), 20);
  sluice::MappedLimiter<> another{"mails.sluice", sluice::Rate{20, 1h}};
  EXPECT_FALSE(another.allow("a"));
}

TEST_F(Recipe, SharesALimitThroughRedis) {
  const sluice::testing::RedisServer server;
  url_of_redis = server.url();
  EXPECT_EQ(count_true(8, [] { return may_export("a"); }), 5);
  EXPECT_EQ(server.command({"EXISTS", "exports:{a}"}).integer, 1);
}

TEST_F(Recipe, AccountsForEveryLogLine) {
  int lines = 0;
  const auto is_reported = [&] {
    for (int line = 0; line < 20; ++line, ++lines)
      warn("full");
    return events.size() > 5;
  };
  ASSERT_TRUE(sluice::testing::eventually(is_reported));
  int accounted = 0;
  for (const std::string& event : events)
    accounted += event == "full" ? 1 : std::stoi(event);
  EXPECT_THAT(events, ::testing::Contains(::testing::EndsWith(" lines were suppressed")));
  EXPECT_GE(accounted, lines - 19);  // those after the last line written are not yet reported
  EXPECT_LE(accounted, lines);
}

}  // namespace
