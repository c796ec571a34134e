#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>

#include "pick/program.hpp"

namespace sluice::pick {
namespace {

using testing::HasSubstr;

class PickProgram : public testing::Test {
 protected:
  const std::string& log_with(const char* text) {
    std::ofstream{path_} << text;
    return path_;
  }

  void TearDown() override { std::filesystem::remove(path_); }

 private:
  std::string path_ = testing::TempDir() + "pick-" + std::to_string(std::random_device{}());
};

TEST_F(PickProgram, WithNoArgumentsItPrintsATableThatFitsAHundredColumns) {
  const Outcome outcome = pick({});
  EXPECT_EQ(outcome.status, 0);
  for (const char* const part :
       {"steady, poisson, bursty, edge", "* sliding_window", "ring_window_strict", "needless",
        "SteadyClock", "sluice::RateLimiter", "sluice::Rate::parse(\"100/s\")"}) {
    EXPECT_THAT(outcome.output, HasSubstr(part));
  }
  std::istringstream lines{outcome.output};
  for (std::string line; std::getline(lines, line);)
    EXPECT_LE(line.size(), 100U) << line;
}

TEST_F(PickProgram, JsonHoldsTheFiguresOfTheFieldsThatTheFlagsName) {
  const nlohmann::json report =
      pick_json({log_with("at,user,n\n0,a,1\n999,a,2\n1000,a,3\n1000,b,9\n"), "--limit", "3/s",
                 "--time", "at", "--time-unit", "ms", "--key", "user", "--cost", "n"});
  EXPECT_EQ(report.at("events"), 4);
  EXPECT_EQ(report.at("keys"), 2);
  EXPECT_EQ(report.at("oversized_events"), 1);
  EXPECT_EQ(report.at("algorithms").size(), 7U);
  const nlohmann::json& fixed = report.at("algorithms").at("fixed_window");
  EXPECT_EQ(fixed.at("admitted"), 3);
  EXPECT_EQ(fixed.at("worst_window"), 5);
  EXPECT_EQ(fixed.at("over_limit"), 1);
  EXPECT_EQ(fixed.at("needless_denials"), 0);
  EXPECT_EQ(fixed.at("peak_live_keys"), 1);
  EXPECT_GT(fixed.at("table_bytes"), 0);
  EXPECT_THAT(report.at("recommendation").at("code").get<std::string>(), HasSubstr("KeyedLimiter"));
  for (const char* const lock : {"mutex", "atomic"}) {
    EXPECT_GT(fixed.at(lock).at("state_bytes"), 0);
    EXPECT_GT(fixed.at(lock).at("ns_per_call"), 0);
  }
  const std::string chosen = report.at("recommendation").at("algorithm");
  EXPECT_EQ(report.at("algorithms").at(chosen).at("over_limit"), 0);
}

TEST_F(PickProgram, WithOneBucketARingIsAsLaxAsAFixedWindow) {
  const nlohmann::json report = pick_json({"--pattern", "edge", "--buckets", "1"});
  EXPECT_EQ(report.at("keys"), 1);
  EXPECT_EQ(report.at("algorithms").at("ring_window").at("worst_window"), 199);
}

TEST_F(PickProgram, JsonSaysHowManyBucketsARingNeedsAndStillRecommendsTheDefault) {
  const nlohmann::json report =
      pick_json({"--pattern", "poisson", "--limit", "10/s", "--buckets", "1"});
  EXPECT_GT(report.at("enough_buckets").at("ring_window_strict"), 1);
  EXPECT_LT(report.at("tuned_ring").at("needless_denials"),
            report.at("algorithms").at("ring_window_strict").at("needless_denials"));
  EXPECT_EQ(report.at("recommendation").at("algorithm"), "sliding_window");
  EXPECT_EQ(report.at("recommendation").at("buckets"), 1);
}

TEST_F(PickProgram, ALimitTooLargeForAtomicIsShownAsNotAvailable) {
  const nlohmann::json algorithms =
      pick_json({"--limit", "1048577/min", "--pattern", "edge"}).at("algorithms");
  EXPECT_TRUE(algorithms.at("sliding_log").at("atomic").is_null());
  EXPECT_TRUE(algorithms.at("ring_window").at("atomic").is_object());
  EXPECT_THAT(pick({"--limit", "999999999999999/3653day"}).output, HasSubstr("n/a"));
}

TEST_F(PickProgram, AWindowAloneInAnySpellingGetsSuggestions) {
  const std::string log = log_with("time,key\n1769903900,a\n1769903909,a\n1769903930,a\n");
  for (const Arguments& flag :
       {Arguments{"--limit", "/10s"}, Arguments{"--limit", "10s"}, Arguments{"--window", "10s"}}) {
    const nlohmann::json report = pick_json({log, flag.front(), flag.back()});
    EXPECT_EQ(report.at("limit"), "2/10s");
    EXPECT_EQ(report.at("suggestions").at("limits").at(2).at("limit"), "2/10s");
  }
  EXPECT_THAT(pick({log}).output, HasSubstr("3/min leaves all of the clients untouched"));
  const nlohmann::json given = pick_json({log, "--limit", "7", "--window", "10s"});
  EXPECT_EQ(given.at("limit"), "7/10s");
  EXPECT_TRUE(given.at("suggestions").is_null());
}

TEST_F(PickProgram, TheSmoothestForBurstsIsTheTokenBucket) {
  const nlohmann::json report = pick_json({"--pattern", "bursty", "--prefer", "smoothest"});
  EXPECT_EQ(report.at("recommendation").at("algorithm"), "token_bucket");
  EXPECT_LE(report.at("most_denied").at(0).at("longest_wait_s"), 0.01);
}

TEST_F(PickProgram, TheTableLeadsWithTheLimitAndWhoIsHurt) {
  const std::string table =
      pick({log_with("time,key\n1769903900,a\n1769903901,a\n1769903902,b\n"), "--limit", "1/min"})
          .output;
  std::size_t position = 0;
  for (const char* const part :
       {"1/min for each key denies 1 of 3 calls (33.3%), from 1 of the 2", "\"a\"", "Pick",
        "sluice::KeyedLimiter", "* sliding_window", "fixed_window"}) {
    position = table.find(part, position);
    ASSERT_NE(position, std::string::npos) << part;
  }
}

TEST_F(PickProgram, ACallThatOneLimitDeniesIsChargedToNone) {
  // The second and third calls would use up the minute, if they were charged to it.
  const std::string log =
      log_with("time,key\n1769903900,a\n1769903900,a\n1769903900,a\n1769903905,a\n1769903910,a\n");
  const nlohmann::json report = pick_json({"--limit", "2/min", "--limit", "1/s", log});
  EXPECT_EQ(report.at("limit"), "2/min");
  EXPECT_EQ(report.at("further_limits"), nlohmann::json::array({"1/s"}));
  const nlohmann::json& exact = report.at("algorithms").at("sliding_log");
  EXPECT_EQ(exact.at("admitted"), 2);
  EXPECT_EQ(exact.at("longest_wait_s"), 50);
  EXPECT_EQ(exact.at("needless_denials"), 0);
  EXPECT_EQ(exact.at("further_worst_windows"), nlohmann::json::array({1}));
  EXPECT_THAT(report.at("recommendation").at("code").get<std::string>(), HasSubstr("AllOf{"));
}

TEST_F(PickProgram, ABurstSizesTheBucketAndMakesItThePick) {
  const std::string log = log_with("time,n\n1769903900,3\n1769903900,1\n1769903900,1\n");
  const nlohmann::json report =
      pick_json({log, "--key", "none", "--cost", "n", "--limit", "1/min", "--burst", "4"});
  EXPECT_EQ(report.at("algorithms").at("token_bucket").at("admitted"), 2);
  EXPECT_EQ(report.at("oversized_events"), 0);
  EXPECT_THAT(report.at("recommendation").at("code").get<std::string>(), HasSubstr(".burst = 4"));
}

TEST_F(PickProgram, ACostTooLargeForAnyLimitGetsATrueSentence) {
  const std::string table =
      pick({log_with("time,key,n\n1769903900,a,9000000000000000000\n1769903900,b,1\n"), "--cost",
            "n"})
          .output;
  EXPECT_THAT(table, HasSubstr("is the highest limit there is, and still denies 1 client"));
  EXPECT_THAT(table, testing::Not(HasSubstr("untouched")));
}

TEST_F(PickProgram, ABadLogFailsWithItsNameAndTheCause) {
  const std::string log = log_with("time,key\n1769903999,a\nlater,b\n");
  expect_failure({log}, 1, log + ":3: cannot read the time \"later\"");
  expect_failure({log, "--cost", "n"}, 1, log + ":1: no field \"n\" for the cost");
  expect_failure({log + ".missing"}, 1, log + ".missing: cannot open: No such file");
}

TEST_F(PickProgram, ABadFlagFailsWithItsName) {
  expect_failure({"--limit", "fast"}, 2, "--limit: \"fast\" is not a rate");
  expect_failure({"--limit", "100"}, 2, "--limit: \"100\" is not a rate");
  expect_failure({"--window", "soon"}, 2, "--window: \"soon\" is not a window");
  expect_failure({"--limit", "5/s", "--window", "10s"}, 2, "--limit is a number alone");
  expect_failure({"--prefer", "best"}, 2, "--prefer: \"best\" is not one of balanced");
  expect_failure({"--limit", "5/s", "--limit", "10s"}, 2, "--limit: \"10s\" is not a rate");
  expect_failure({"--limit", "5/s", "--limit", "9/h", "--window", "1s"}, 2, "drop --window");
  expect_failure({"--burst", "0"}, 2, "--burst: ");
  expect_failure({"log", "--burst", "5"}, 2, "--burst needs a --limit");
  expect_failure({"--buckets", "0"}, 2, "--buckets");
  expect_failure({"--pattern", "waves"}, 2, "--pattern");
  expect_failure({"--key", "host"}, 2, "--key requires LOG");
  expect_failure({"log", "--time-unit", "days"}, 2, "--time-unit");
}

TEST_F(PickProgram, HelpShowsTheFlags) {
  const Outcome outcome = pick({"--help"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.output, HasSubstr("--limit RATE"));
}

}  // namespace
}  // namespace sluice::pick
