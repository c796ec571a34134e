#include <gmock/gmock.h>

#include <sys/resource.h>

#include <chrono>
#include <csignal>
#include <filesystem>
#include <numeric>
#include <sstream>

#include "pick/compare/replay.hpp"
#include "pick/report/html/axis.hpp"
#include "pick/report/html/series.hpp"
#include "pick/report/html_fixture.hpp"
#include "pick/traffic/built_in_traffic.hpp"

namespace sluice::pick::html {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

Traffic traffic_of(const std::vector<std::pair<Duration, const char*>>& calls) {
  TrafficBuilder builder;
  for (const auto& [time, key] : calls) {
    builder.add(time, key, 1);
  }
  return std::move(builder).finish("", "");
}

TEST(PageSeries, TheTimelineCountsEveryCallOnceInABoundedNumberOfIntervals) {
  const Rule rule{Rate{1000, 1s}};
  const Traffic traffic = built_in_traffic(rule.rate);
  const CallsByKey by_key{traffic};
  const Groups groups = by_key.groups();
  const Verdicts verdicts = verdicts_of(traffic, groups, "sliding_log", rule);
  const Timeline calls = timeline(traffic, verdicts);
  EXPECT_LE(std::ssize(calls.offered), most_intervals);
  EXPECT_EQ(std::accumulate(calls.offered.begin(), calls.offered.end(), 0.0),
            static_cast<double>(traffic.events.size()));
  EXPECT_EQ(std::accumulate(calls.admitted.begin(), calls.admitted.end(), 0.0),
            static_cast<double>(judge(groups, verdicts, rule).admitted));
}

TEST(PageSeries, IntervalsAreNoFinerThanTheLogsTimes) {
  const Timeline calls =
      timeline(traffic_of({{0s, "a"}, {1s, "a"}, {1s, "b"}, {3s, "a"}}), {true, true, false, true});
  EXPECT_EQ(calls.interval, 1s);
  EXPECT_THAT(calls.offered, ElementsAre(1, 2, 0, 1));
  EXPECT_THAT(calls.admitted, ElementsAre(1, 1, 0, 1));
}

TEST(PageSeries, TheWorstBurstIsOneKeysFullestWindow) {
  const Traffic traffic = traffic_of(
      {{0s, "a"}, {0s, "a"}, {10s, "a"}, {20s, "b"}, {21s, "b"}, {29s, "b"}, {31s, "b"}});
  const CallsByKey by_key{traffic};
  const Burst burst = worst_burst(by_key.groups(), Rate{2, 10s});
  EXPECT_EQ(traffic.keys[burst.calls.key()], "b");
  EXPECT_EQ(burst.end, 29s);
  EXPECT_EQ(burst.offered, 3);
}

TEST(PageSeries, TrueCountsAgreeWithASumOverEachWindow) {
  const Rule rule{Rate{3, 60s}};  // so that a column is a second
  std::vector<std::pair<Duration, const char*>> calls;
  for (const int second : {0, 58, 59, 59, 60, 61, 61, 62, 118, 119, 125, 170, 500}) {
    calls.emplace_back(std::chrono::seconds{second}, "a");
  }
  const Traffic traffic = traffic_of(calls);
  const CallsByKey by_key{traffic};
  const Groups groups = by_key.groups();
  const Burst burst = worst_burst(groups, rule.rate);
  for (const std::string_view algorithm : AnyAlgorithm::names) {
    const Verdicts verdicts = verdicts_of(traffic, groups, algorithm, rule);
    Duration now = burst.end - windows_before_burst_end * 60s;
    for (const double count : true_counts(traffic, burst, algorithm, rule)) {
      int expected = 0;
      for (std::size_t call = 0; call < calls.size(); ++call) {
        if (verdicts[call] && calls[call].first <= now && now - calls[call].first < 60s) ++expected;
      }
      EXPECT_EQ(count, expected) << algorithm << " at " << now.count();
      now += 1s;
    }
    EXPECT_EQ(now, burst.end + windows_after_burst_end * 60s);
  }
}

TEST(PageSeries, EachLimitIsReplayedOnce) {
  const Traffic traffic = traffic_of({{0s, "a"}, {0s, "a"}, {0s, "a"}, {0s, "b"}});
  using ::testing::FieldsAre;
  EXPECT_THAT(denials_by_limit(traffic, CallsByKey{traffic}.groups(), "sliding_log", {Rate{1, 1s}}),
              ElementsAre(FieldsAre(1, 50, 50), FieldsAre(2, 25, 50), FieldsAre(4, 0, 0),
                          FieldsAre(8, 0, 0)));
}

TEST(PageAxis, TicksAreRoundAndCoverTheValues) {
  EXPECT_THAT(amount_axis("", 199).ticks, ElementsAre(0, 50, 100, 150, 200));
  EXPECT_THAT(amount_axis("", 0, 1).ticks, ElementsAre(0, 1));
  EXPECT_THAT(span_axis("", -60, 180).ticks, ElementsAre(-50, 0, 50, 100, 150));
  EXPECT_EQ(compact(0.25), "0.25");
  EXPECT_EQ(compact(999.9), "1k");
  EXPECT_EQ(compact(2'400'000), "2.4M");
}

TEST_F(Page, TheLimitAndWhoIsHurtComeFirstAndThenTheAlgorithm) {
  ASSERT_EQ(write_page({"--limit", "100/s"}), 0) << errors();
  const std::string text = page();
  std::size_t position = 0;
  for (const char* const part :
       {"<h1>100/s for each key denies 1,854 of 6,900 calls", "Who is denied", "Traffic over time",
        "Denials against the limit", "<code>sluice::RateLimiter", "The worst burst",
        "sliding_window: peak 100", "token_bucket: peak", "Accuracy against memory",
        "Mutex against Atomic", "<td>5,634</td>"}) {
    position = text.find(part, position);
    ASSERT_NE(position, std::string::npos) << part;
  }
  for (const char* const outside : {"<script", "<link", "src=", "href=", "url(", "@import"}) {
    EXPECT_THAT(text, Not(HasSubstr(outside)));
  }
  EXPECT_LT(text.size(), 100'000U);
}

TEST_F(Page, LocksArePlottedOnlyWhereThereIsAChoice) {
  const std::string log = log_with("time,key\n1700000000,a\n1700000000,b\n");
  const auto has_plot = [&](const std::vector<std::string>& arguments) {
    EXPECT_EQ(write_page(arguments), 0) << errors();
    return page().find("Mutex against Atomic") != std::string::npos;
  };
  EXPECT_TRUE(has_plot({log, "--key", "none"}));
  EXPECT_FALSE(has_plot({log}));
  EXPECT_FALSE(has_plot({log, "--key", "none", "--limit", "1/s", "--limit", "2/min"}));
}

TEST_F(Page, WithoutALimitItShowsTheSuggestedOnes) {
  ASSERT_EQ(write_page({log_with("time,key\n1700000000,a\n1700000000,a\n1700000001,b\n")}), 0);
  EXPECT_THAT(page(), HasSubstr("<td>99.9% of clients</td><td>2/"));
}

TEST_F(Page, WarningsAboutTheLogAreShown) {
  ASSERT_EQ(write_page({log_with("time,key\n1700000000,a\n1700000001,a\n1700000003,a\n"), "--limit",
                        "1/100ms"}),
            0);
  EXPECT_THAT(page(), HasSubstr("<aside>Warning: "));
}

TEST_F(Page, DegenerateTrafficGivesNoNumberThatIsNotFinite) {
  for (const auto& [rows, limit] : degenerate_logs) {
    ASSERT_EQ(write_page({log_with(std::string{"time,key,cost\n"} + rows), "--cost", "cost",
                          "--limit", limit}),
              0)
        << errors();
    EXPECT_THAT(page(), HasSubstr("Denials against the limit"));
    EXPECT_THAT(page(), Not(::testing::ContainsRegex("[^a-z](nan|inf)[^a-z]"))) << rows;
  }
}

TEST_F(Page, AnUnwritableFileIsReportedBeforeTheLogIsRead) {
  std::ostringstream text;
  EXPECT_EQ(run({path("absent.csv"), "--html", path("absent/page.html")}, text, text), 1);
  EXPECT_THAT(text.str(), HasSubstr("absent/page.html\": No such file or directory"));
}

TEST_F(Page, ALogThatIsTakenForThePageIsNotReplaced) {
  const std::string log = log_with("time,key\n1700000000,a\n");
  std::ostringstream text;
  EXPECT_EQ(run({"--html", log}, text, text), 1);
  EXPECT_THAT(text.str(), HasSubstr("is no HTML page"));
  EXPECT_EQ(contents(log), "time,key\n1700000000,a\n");
}

TEST_F(Page, ARunThatFailsLeavesNoPageAndKeepsAnOldOne) {
  EXPECT_EQ(write_page({path("absent.csv")}), 1);
  EXPECT_FALSE(std::filesystem::exists(path("page.html")));
  ASSERT_EQ(write_page({log_with("time,key\n1700000000,a\n")}), 0);
  const std::string old = page();
  EXPECT_EQ(write_page({path("absent.csv")}), 1);
  EXPECT_EQ(page(), old);
}

TEST_F(Page, AWriteThatFailsHalfwayKeepsTheOldPageAndLeavesNothingBehind) {
  const std::string log = log_with("time,key\n1700000000,a\n");
  ASSERT_EQ(write_page({log}), 0);
  const std::string old = page();

  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
  const rlimit small{.rlim_cur = 4096, .rlim_max = usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &small), 0);
  const int status = write_page({log, "--limit", "7/s"});
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &usual), 0);
  static_cast<void>(std::signal(SIGXFSZ, handler));

  EXPECT_EQ(status, 1);
  EXPECT_THAT(errors(), HasSubstr("page.html\": File too large"));
  EXPECT_EQ(page(), old);
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator{path("")}, {}), 2);
}

TEST_F(Page, ANewPageKeepsTheOldOnesLinkAndPermissions) {
  namespace fs = std::filesystem;
  constexpr fs::perms private_file = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(log_with("", "real.html"), private_file);
  fs::create_symlink("real.html", path("page.html"));
  ASSERT_EQ(write_page({log_with("time,key\n1700000000,a\n")}), 0) << errors();
  EXPECT_TRUE(fs::is_symlink(path("page.html")));
  EXPECT_THAT(contents(path("real.html")), HasSubstr("</html>"));
  EXPECT_EQ(fs::status(path("real.html")).permissions(), private_file);
}

}  // namespace
}  // namespace sluice::pick::html
