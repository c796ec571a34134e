#include <gmock/gmock.h>
#include <zlib.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>

#include "pick/input/coarse_times.hpp"
#include "pick/input/errors.hpp"
#include "pick/input/progress.hpp"
#include "pick/input/read_traffic.hpp"

namespace sluice::pick {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

struct Case {
  std::string input;
  std::string expected;
};

/// Each event as "nanoseconds key cost".
std::vector<std::string> events_of(const std::string& text, const ReadOptions& options = {}) {
  std::stringbuf bytes{text};
  const Traffic traffic = read_traffic(bytes, "log", options);
  std::vector<std::string> events;
  for (const Event& event : traffic.events) {
    events.push_back(std::to_string(event.time.count()) + " " + traffic.keys.at(event.key) + " " +
                     std::to_string(event.cost));
  }
  return events;
}

std::string error_of(const std::string& text, const ReadOptions& options = {}) {
  try {
    events_of(text, options);
  } catch (const InputError& error) {
    return error.what();
  }
  return "no error";
}

ReadOptions with_cost(const std::string& field) {
  return {.fields = {.time = "", .key = "", .cost = field}, .times = {.unit = time_units.back()}};
}

TEST(PickInput, FilesAsPeopleSaveThemReadLikeACleanOne) {
  for (const char* const text : {
           "time,key,cost\n1,a,5\n2,b,7\n",
           "time,key,cost\n1,a,5\n2,b,7",
           "\xEF\xBB\xBFtime,key,cost\r\n1,a,5\r\n2,b,7\r\n",
           "time,key,cost\r1,a,5\r2,b,7\r",
           "time;key;cost;note, if any\n1;a;5;1,5\n2;b;7;\n",
           "time\tnote\tkey\tcost\n1\t\ta\t5\n2\t5\" disk\tb\t7\n",
           "\"time\",\"key\",\"cost\",\"a;b;c;d;e\"\n\"1\",\"a\",\"5\",\"x,\n\"\"y\"\"\"\n2,b,7,\n",
           " TIME , Key ,Cost\n1, a ,5.0\n 2,b, 7\n",
           "\n,,\ntime,key,cost\n\n1,a,5\n,,\n\"\",\"\",\"\"\n2,b,7\n  \n",
           "Calls by time, January\n\nExported,2026-01-31\ntime,key,cost\n1,a,5\n2,b,7\n",
           "time,key,cost\n1,a,5\ntime,key,cost\n2,b,7\n",
           ("{\"Time\":1,\"key\":\"a\",\"cost\":5}\r\n\r\n"
            "{\"cost\":0.7e1,\"key\":[\"b\",\"c\"],\"Time\":2}"),
           "cost,key,time\n7,b,2\n5,a,1\n",
       }) {
    EXPECT_THAT(events_of(text, with_cost("cost")), ElementsAre("1 a 5", "2 b 7")) << text;
  }
}

TEST(PickInput, LongRunsOfBlankLinesAreCountedWhateverTheirEnds) {
  for (const std::string blank : {"\n", "\r\n", "\r", " \t,\r\n"}) {
    std::string text = "time,key\r\n1769903999,a\r\n";
    for (int line = 0; line < 100'000; ++line)
      text += blank;
    EXPECT_THAT(error_of(text + " soon,a\n"), StartsWith("log:100003: cannot read the time"));
  }
}

TEST(PickInput, CostsOfOneBeforeAnotherCostAreKept) {
  EXPECT_THAT(events_of("time,key,cost\n3,a,1\n1,b,1\n2,c,0\n4,d,1\n", with_cost("cost")),
              ElementsAre("1 b 1", "2 c 0", "3 a 1", "4 d 1"));
}

TEST(PickInput, CallsAtOneInstantKeepTheOrderOfTheFile) {
  std::string text = "time,key,cost\n";
  std::vector<std::string> expected{"1 a 0"};
  for (int cost = 100; cost > 0; --cost) {
    text += "2,a," + std::to_string(cost) + "\n";
    expected.push_back("2 a " + std::to_string(cost));
  }
  EXPECT_EQ(events_of(text + "1,a,0\n", with_cost("cost")), expected);
}

TEST(PickInput, CommonAndCombinedLogLinesAreRead) {
  const std::string text =
      "::1 - ann [01/Jan/1970:01:00:03 +0100] \"GET /\\\"a\\\" HTTP/1.1\" 200 12\n"
      "10.0.0.2 - - [01/Jan/1970:00:00:02 +0000] \"GET / HTTP/1.1\" 304 - \"-\" \"curl\" 0.003\n"
      "\n"
      "10.0.0.3 - - [01/Jan/1970:00:00:01 +0000] \"-\" 400 7 \"-\" \"cut sho\n";
  EXPECT_THAT(events_of(text, with_cost("bytes")),
              ElementsAre("1000000000 10.0.0.3 7", "2000000000 10.0.0.2 0", "3000000000 ::/64 12"));
}

TEST(PickInput, AnUnreadableRowGivesTheFileTheLineAndTheCause) {
  const std::string header = "time,key,cost\n";
  const std::string request = "h - - [01/Jan/2026:00:00:00 +0000] \"GET /\" 200 1";
  for (const Case& bad : std::vector<Case>{
           {"", "log: the file is empty"},
           {header, "log:1: there is a header but no row"},
           {"remotehost,date,cost\n", "log:1: there is a header but no row"},
           {"date,time,key\n\n,,\n", "log:1: there is a header but no row"},
           {"date\n", "log:1: there is a header but no row"},
           {"1,a,1\n", "log:1: no obvious field for the time"},
           {"\nwhen,key,cost\n1,a,1\n", R"(log:2: no obvious field for the time)"},
           {"time,timestamp,key,cost\n1,1,a,1\n", "log:1: the time could be"},
           {"time,who,cost\n1,a,1\n", R"(log:1: no obvious field for the key)"},
           {header + "1,\"a\nb\",1\n\nsoon,a,1\n", "log:5: cannot read the time \"soon\""},
           {header + ",a,1\n", "log:2: the time is empty"},
           {header + "1,,1\n", "log:2: the key is empty"},
           {header + "1,a\n", "log:2: the row has 2 cells, but the header on line 1 has 3"},
           {header + "1,a,1,200\n", "log:2: the row has 4 cells"},
           {header + "1,a,-1\n", "log:2: the cost \"-1\" is not a whole number"},
           {header + "1,a,1.000\n", "log:2: the cost \"1.000\" is not a whole number"},
           {header + "1,a,1.2E+03\n", "log:2: the cost \"1.2E+03\" has an exponent"},
           {header + "1,a,9223372036854775808\n", "log:2: the cost \"9223372036854775808\" is too"},
           {header + "1,\"a,1\n2,b,1\n", "log:2: a quoted cell is never closed"},
           {header + "1,\"a,1\n2,\"b,1\n", "log:2: a quote is out of place"},
           {"1,a,1\n" + header + "2,b,1\n", "log:2: line 1 is a row above this header"},
           {"time,user,ip,cost\n1,a,b,1\n",
            R"(log:1: the key could be "user" or "ip"; choose with --key)"},
           {"\xFF\xFEt\0i\0"s, "log:1: a zero byte"},
           {"{\"time\": 1}\n", "log:1: no obvious field for the key"},
       }) {
    EXPECT_THAT(error_of(bad.input, with_cost("cost")), StartsWith(bad.expected));
  }
  EXPECT_THAT(error_of(request + "\nrestarting\n"), StartsWith("log:2: not a common or combined"));
  EXPECT_THAT(error_of(request + "\nh - - 1\n"), HasSubstr(R"(expected the field "time_local")"));
  EXPECT_THAT(error_of(request + "\n" + request + " " + request + "\n"),
              HasSubstr("expected one request on a line"));
}

TEST(PickInput, CaddyAndEnvoyLogsNeedNoFlags) {
  EXPECT_THAT(events_of(R"({"level":"info","ts":1769903999.123456789,"request":{"remote_ip":"::1",)"
                        R"("client_ip":"10.0.0.1","host":"example.com"},"user_id":"","size":7})"),
              ElementsAre("1769903999123456789 10.0.0.1 1"));
  EXPECT_THAT(events_of(R"({"start_time":"2026-01-31T23:59:59.5Z","upstream_host":"10.0.0.9:80",)"
                        R"("downstream_remote_address":"[::1]:50312","user_agent":null})"),
              ElementsAre("1769903999500000000 ::/64 1"));
}

TEST(PickInput, WantedFieldsBecomeAttributesInTheOrderOfTheEvents) {
  std::stringbuf bytes{
      "10.0.0.1 - - [01/Jan/2026:00:00:02 +0000] \"POST /b?c HTTP/1.1\" 401 1 \"-\" \"curl\"\n"
      "10.0.0.2 - - [01/Jan/2026:00:00:01 +0000] \"GET /a HTTP/1.1\" 200 1 \"-\" \"-\"\n"};
  const Traffic traffic = read_traffic(
      bytes, "log",
      {.attributes = {"address", "method", "path", "status", "header.user-agent", "host", "plan"}});
  std::vector<std::string> columns;
  for (const AttributeColumn& column : traffic.attributes) {
    columns.push_back(column.name);
    for (const std::uint32_t value : column.value_of_event)
      columns.back() += " " + (value == AttributeColumn::missing ? "?" : column.values.at(value));
  }
  EXPECT_THAT(columns, ElementsAre("address 10.0.0.2 10.0.0.1", "method GET POST", "path /a /b?c",
                                   "status 200 401", "header.user-agent ? curl"));
  EXPECT_EQ(traffic.find_attribute("path"), &traffic.attributes.at(2));
  EXPECT_EQ(traffic.find_attribute("plan"), nullptr);
}

TEST(PickInput, JsonNumbersKeepEveryDigit) {
  EXPECT_THAT(events_of(R"({"ts":1.769903999123456789e18,"key":123456789012345678901,)"
                        R"("usage":{"tokens":9007199254740993}})",
                        with_cost("usage.tokens")),
              ElementsAre("1769903999123456789 123456789012345678901 9007199254740993"));
}

TEST(PickInput, FlagsAndNamesSettleWhatATimeLeavesOpen) {
  const std::string text = "when,user\n01/02/1970 02:00,a\n";
  EXPECT_THAT(events_of(text, {.times = {.order = DateOrder::month_first, .zone = 2h}}),
              ElementsAre("86400000000000 a 1"));
  EXPECT_THAT(events_of("timestamp_ms,ip\n1.5,a\n"), ElementsAre("1500000 a 1"));
  EXPECT_THAT(error_of(text, {.skip_bad_rows = true}), HasSubstr("--date-order"));
}

TEST(PickInput, UnreadableRowsAreSkippedAndCountedOnlyOnRequest) {
  for (const std::string& text :
       {"time,key\n1769903999,\"a\"x\n1769903999,a\n7,a\nsoon\n"s,
        "me\":1}\n{\"time\":1769903999,\"key\":\"a\"}\n{\"time\":1769903999}\n[1]\n"s}) {
    EXPECT_THAT(error_of(text), HasSubstr("--skip-bad-rows"));
    std::stringbuf bytes{text};
    const Traffic traffic = read_traffic(bytes, "log", {.skip_bad_rows = true});
    EXPECT_EQ(traffic.events.size(), 1U);
    EXPECT_EQ(traffic.skipped_rows, 3);
    EXPECT_THAT(traffic.warnings, ElementsAre(StartsWith("skipped 3 unreadable rows")));
  }
}

TEST(PickInput, WhatIsTooLargeIsRefusedWithoutReadingOn) {
  const auto expect_refusal = [](const std::string& start, char filler, const char* cause) {
    std::stringbuf bytes{start + std::string(4U << 20U, filler)};
    EXPECT_THAT([&] { return read_traffic(bytes, "log", {.skip_bad_rows = true}); },
                testing::ThrowsMessage<InputError>(HasSubstr(cause)));
    EXPECT_GT(bytes.in_avail(), 2 << 20);
  };
  expect_refusal("time,key\n1769903999,", 'a', "log:2: the line is over 1 MiB");
  expect_refusal("time,key\n1769903999,\"a", '\n', "log:2: a quoted cell is not closed");
  const auto nested = [](std::size_t depth) {
    return R"({"ts":1769903999,"key":"a","x":)" + std::string(depth - 1, '[') +
           std::string(depth - 1, ']') + "}";
  };
  EXPECT_EQ(error_of(nested(64)), "no error");
  EXPECT_EQ(error_of(nested(65)), "log:1: the JSON is nested over 64 deep");
}

TEST(PickInput, PlainAndGzipFilesMergeInTimeOrderUnlessOneIsCutShort) {
  const std::string plain = testing::TempDir() + "pick-" + std::to_string(std::random_device{}());
  const std::string packed = plain + ".gz";
  std::ofstream{plain} << "time,key\n1769903999,late\n";
  gzFile file = gzopen(packed.c_str(), "wb");
  gzputs(file, R"({"ts":1769903998,"ip":"early"})");
  gzclose(file);

  std::ostringstream terminal;
  const Traffic traffic = read_traffic_files({plain, packed}, {}, &terminal);
  ASSERT_EQ(traffic.events.size(), 2U);
  EXPECT_EQ(traffic.keys.at(traffic.events.front().key), "early");
  EXPECT_THAT(traffic.reading, HasSubstr(R"(JSON Lines; time: "ts")"));
  EXPECT_THAT(terminal.str(), testing::EndsWith("100%\x1b[K\r\x1b[K"));
  EXPECT_EQ(terminal_or_null(terminal), nullptr);

  const std::filesystem::path path{plain};
  const std::string respelled = (path.parent_path() / "." / path.filename()).string();
  const std::vector<std::string> twice{plain, packed, respelled};
  EXPECT_THAT([&] { return read_traffic_files(twice, {}); },
              testing::ThrowsMessage<InputError>(HasSubstr(respelled + ": named twice")));

  std::ofstream{plain} << "date,key\n";  // as rotation leaves it
  EXPECT_THAT(read_traffic_files({plain, packed}, {}).warnings,
              ElementsAre(HasSubstr("has a header but no row")));

  std::filesystem::resize_file(packed, std::filesystem::file_size(packed) - 4);
  EXPECT_THAT([&] { return read_traffic_files({packed}, {}); },
              testing::ThrowsMessage<InputError>(HasSubstr("cut short")));
  std::filesystem::remove(plain);
  std::filesystem::remove(packed);
}

TEST(PickInput, TimesInStepsOverATenthOfTheWindowGetAWarning) {
  const auto warnings = [](const std::string& time, Duration window) {
    std::stringbuf bytes{"time,key\n1769903998,a\n" + time + ",a\n"};
    Traffic traffic = read_traffic(bytes, "log", {});
    warn_of_coarse_times(traffic, window);
    return traffic.warnings;
  };
  EXPECT_THAT(warnings("1769903999", 9s), ElementsAre(HasSubstr("1 s, is too coarse")));
  EXPECT_THAT(warnings("1769903999", 10s), ElementsAre());
  EXPECT_THAT(warnings("1769903999.001", 1s), ElementsAre());
}

TEST(PickInput, TextFromTheFileCannotSteerTheTerminal) {
  EXPECT_THAT(error_of("time,key\n\x1b[2J,a\n"), HasSubstr(R"("\x1b[2J")"));
}

TEST(PickTimes, EverySpellingOfAnInstantIsExact) {
  const Duration instant = 1'769'903'999s;
  for (const char* const text : {"1769903999",
                                 "2026-01-31 23:59:59",
                                 "2026-01-31T23:59:59Z",
                                 "2026-01-31 23:59:59 UTC",
                                 "2026-02-01T05:29:59+05:30",
                                 "2026-01-31T20:29:59-0330",
                                 "2026-01-31 23:29:59-00:30",
                                 "2026-02-01 00:59:59+01",
                                 "2026-02-01 00:59:59+1",
                                 "2026-02-01 05:29:59 +5:30",
                                 "31/Jan/2026:18:59:59 -0500",
                                 "2026/01/31 23:59:59",
                                 "20260131T235959Z",
                                 "31.01.2026 23:59:59",
                                 "1/31/2026 11:59:59 PM",
                                 "Sat, 31 Jan 2026 23:59:59 GMT",
                                 "2026-02-01 00:59:59 +0100 CET m=+0.25",
                                 "2026-02-01 02:59:59 +0300 +03",
                                 "1769903999000",
                                 "1769903999000000",
                                 "1769903999000000000"}) {
    EXPECT_EQ(TimeParser{{}}.parse(text).count(), instant.count()) << text;
  }
  for (const char* const text : {"1769903999.123456789", "2026-01-31T23:59:59.1234567899Z",
                                 "2026-01-31 23:59:59,123456789"}) {
    EXPECT_EQ(TimeParser{{}}.parse(text).count(), instant.count() + 123'456'789) << text;
  }
  for (const TimeUnit& unit : time_units) {
    EXPECT_EQ(TimeParser{{.unit = unit}}.parse("2.5"), unit.length * 5 / 2) << unit.name;
  }
}

TEST(PickTimes, ATimeIsTheSameWhateverTimeCameBeforeIt) {
  const std::vector<std::string> texts{
      "2026-01-31T23:59:59+01:00",  "2026-01-31T00:00:01.25+01:00", "2026-01-31T00:00:01+02:00",
      "2026-01-30T00:00:01+01:00",  "2026-01-31T24:00:01+01:00",    "2026-01-31T00:60:01+01:00",
      "31/Jan/2026:23:59:59 +0000", "31/Jan/2026:01:02:03 +0000",   "31/Jan/2026:01:02:031 +0000",
      "1/31/2026 11:59:59 PM",      "1/31/2026 12:00:01 PM",        "1/31/2026 13:00:01 PM"};
  const auto read = [](TimeParser& parser, const std::string& text) {
    try {
      return parser.parse(text).count();
    } catch (const BadValue&) {
      return Duration::rep{-1};
    }
  };
  for (const std::string& first : texts) {
    for (const std::string& second : texts) {
      TimeParser used{{.zone = 0h}};
      TimeParser fresh{{.zone = 0h}};
      read(used, first);
      EXPECT_EQ(read(used, second), read(fresh, second)) << first << ", then " << second;
    }
  }
}

TEST(PickTimes, ATimeFarFromAllTheOthersGetsAWarningWithItsLine) {
  const auto warnings = [](const std::string& time) {
    std::stringbuf bytes{"time,key\n2026-01-31 10:00,a\n2026-01-31 11:00,a\n" + time +
                         ",a\n2026-01-31 12:00,a\n2026-01-31 13:00,a\n"};
    return read_traffic(bytes, "log", {}).warnings;
  };
  EXPECT_THAT(warnings("2261-01-31 10:00"),
              ElementsAre(StartsWith("log:4: the time 2261-01-31 is far after")));
  EXPECT_THAT(warnings("1970-01-01 00:00"),
              ElementsAre(StartsWith("log:4: the time 1970-01-01 is far before")));
  EXPECT_THAT(warnings("2026-02-14 10:00"), ElementsAre());
}

TEST(PickTimes, CallsInAnyOrderAreSortedAndTiesKeepTheirOrder) {
  std::mt19937 random{7};
  for (const unsigned disorder : {3U, 100U, 100'000U}) {
    TrafficBuilder builder;
    std::vector<std::pair<Duration::rep, Cost>> expected;
    for (Cost position = 0; position < 2000; ++position) {
      const Duration time{position / 4 + static_cast<Cost>(random() % disorder)};
      builder.add(time, "a", position);
      expected.emplace_back(time.count(), position);
    }
    std::sort(expected.begin(), expected.end());
    std::vector<std::pair<Duration::rep, Cost>> sorted;
    for (const Event& event : std::move(builder).finish("", "").events)
      sorted.emplace_back(event.time.count(), event.cost);
    EXPECT_EQ(sorted, expected) << disorder;
  }
}

TEST(PickTimes, ATimeThatCouldBeMisreadIsRefused) {
  for (const Case& bad : std::vector<Case>{
           {"176990399900", "--time-unit"},
           {"1769903999000,a\n1769903999", "does not look like Unix time in ms"},
           {"46053.5", "--time-unit"},
           {"1.7699E+09", "has an exponent, so a spreadsheet may have rounded it"},
           {"03/04/2026 10:00:00", "--date-order"},
           {"13/04/2026 10:00:00,a\n04/14/2026 10:00:00", "check --date-order"},
           {"03/04/26 10:00:00", "the time \"03/04/26"},
           {"2026-01-31 23:59.5", "cannot read the time"},
           {"2026-01-31 23:59:", "cannot read the time"},
           {"2026-01-31 23:59:x", "cannot read the time"},
           {"2026-02-30 00:00:00", "cannot read the time"},
           {"2026-01-31 13:59:59 PM", "cannot read the time"},
           {"2026-01-31 23:59:59 CET", "cannot read the time"},
           {"2026-01-31 23:59:591", "cannot read the time"},
           {"2026-01-31 23:59:59 05", "cannot read the time"},
           {"2026-01-31 23:59:59-", "cannot read the time"},
           {"2026-01-31 23:59-0:0", "cannot read the time"},
           {"2026-01-31 23:59:59+130", "cannot read the time"},
           {"2026-01-31 23:59:59+24:00", "cannot read the time"},
           {"2026-01-31 23:59:59+01:60", "cannot read the time"},
           {"9999-01-01 00:00:00", "not within the years"},
           {"2026-01-31 23:59:59,a\n2026-01-31 23:59:59+02:00", "--time-zone"},
       }) {
    EXPECT_THAT(error_of("time,key\n" + bad.input + ",a\n"), HasSubstr(bad.expected));
  }
}

}  // namespace
}  // namespace sluice::pick
