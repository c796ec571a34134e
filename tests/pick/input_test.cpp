#include <gmock/gmock.h>

#include <sstream>

#include "pick/input/errors.hpp"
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
  return {.fields = {.time = "", .key = "", .cost = field}, .time_unit = time_units.back()};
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
           "cost,key,time\n7,b,2\n5,a,1\n",
       }) {
    EXPECT_THAT(events_of(text, with_cost("cost")), ElementsAre("1 a 5", "2 b 7")) << text;
  }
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
              ElementsAre("1000000000 10.0.0.3 7", "2000000000 10.0.0.2 0", "3000000000 ::1 12"));
}

TEST(PickInput, AnUnreadableRowGivesTheFileTheLineAndTheCause) {
  const std::string header = "time,key,cost\n";
  const std::string request = "h - - [01/Jan/2026:00:00:00 +0000] \"GET /\" 200 1";
  for (const Case& bad : std::vector<Case>{
           {"", "log: the file is empty"},
           {header, "log:1: there is a header but no row"},
           {"\nwhen,key,cost\n1,a,1\n", R"(log:2: no field "time" or "timestamp" for the time)"},
           {"time,timestamp,key,cost\n1,1,a,1\n", "log:1: the time could be"},
           {"time,who,cost\n1,a,1\n", R"(log:1: no field "key" or "host" for the key)"},
           {header + "1,\"a\nb\",1\n\nsoon,a,1\n", "log:5: cannot read the time \"soon\""},
           {header + ",a,1\n", "log:2: the time is empty"},
           {header + "1,,1\n", "log:2: the key is empty"},
           {header + "1,a\n", "log:2: the row has 2 cells, but the header on line 1 has 3"},
           {header + "1,a,1,200\n", "log:2: the row has 4 cells"},
           {header + "1,a,-1\n", "log:2: the cost \"-1\" is not a whole number"},
           {header + "1,a,1.000\n", "log:2: the cost \"1.000\" is not a whole number"},
           {header + "1,a,9223372036854775808\n", "log:2: the cost \"9223372036854775808\" is too"},
           {header + "1,\"a,1\n2,b,1\n", "log:2: a quoted cell is never closed"},
           {header + "1,\"a,1\n2,\"b,1\n", "log:2: a quote is out of place"},
           {"\xFF\xFEt\0i\0"s, "log:1: a zero byte"},
           {"{\"time\": 1}\n", "log:1: this looks like JSON"},
       }) {
    EXPECT_THAT(error_of(bad.input, with_cost("cost")), StartsWith(bad.expected));
  }
  EXPECT_THAT(error_of(request + "\nrestarting\n"), StartsWith("log:2: not a common or combined"));
  EXPECT_THAT(error_of("site:80 " + request), HasSubstr("expected the [time]"));
  EXPECT_THAT(error_of(request + " " + request), HasSubstr("expected one request on a line"));
}

TEST(PickInput, TextFromTheFileCannotSteerTheTerminal) {
  EXPECT_THAT(error_of("time,key\n\x1b[2J,a\n"), HasSubstr(R"("\x1b[2J")"));
}

TEST(PickTimes, EverySpellingOfAnInstantIsExact) {
  const Duration instant = 1'769'903'999s;
  for (const char* const text :
       {"1769903999", "2026-01-31 23:59:59", "2026-01-31T23:59:59Z", "2026-01-31 23:59:59 UTC",
        "2026-02-01T05:29:59+05:30", "2026-01-31T20:29:59-0330", "2026-01-31 23:29:59-00:30",
        "2026-02-01 00:59:59+01", "31/Jan/2026:18:59:59 -0500", "2026/01/31 23:59:59"}) {
    EXPECT_EQ(TimeParser{std::nullopt}.parse(text).count(), instant.count()) << text;
  }
  for (const char* const text : {"1769903999.123456789", "2026-01-31T23:59:59.1234567899Z",
                                 "2026-01-31 23:59:59,123456789"}) {
    EXPECT_EQ(TimeParser{std::nullopt}.parse(text).count(), instant.count() + 123'456'789) << text;
  }
  for (const TimeUnit& unit : time_units) {
    EXPECT_EQ(TimeParser{unit}.parse("2.5"), unit.length * 5 / 2) << unit.name;
  }
}

TEST(PickTimes, ATimeThatCouldBeMisreadIsRefused) {
  for (const Case& bad : std::vector<Case>{
           {"1769903999000", "--time-unit"},
           {"46053.5", "--time-unit"},
           {"1.7699E+09", "cannot read the time"},
           {"03/04/2026 10:00:00", "cannot read the time"},
           {"03/04/26 10:00:00", "the time \"03/04/26"},
           {"2026-01-31 23:59", "cannot read the time"},
           {"2026-01-31 23:59:", "cannot read the time"},
           {"2026-01-31 23:59:x", "cannot read the time"},
           {"2026-02-30 00:00:00", "cannot read the time"},
           {"2026-01-31 11:59:59 PM", "cannot read the time"},
           {"2026-01-31 23:59:59 CET", "cannot read the time"},
           {"9999-01-01 00:00:00", "not within the years"},
           {"2026-01-31 23:59:59,a\n2026-01-31 23:59:59+02:00", "log:3: the time"},
       }) {
    EXPECT_THAT(error_of("time,key\n" + bad.input + ",a\n"), HasSubstr(bad.expected));
  }
}

}  // namespace
}  // namespace sluice::pick
