#include "pick/report/output.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <string>

namespace sluice::pick {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

TEST(PickOutput, KeysStayTextAndWarningsAreShownInBothForms) {
  TrafficBuilder builder;
  for (const std::string& key :
       {std::string{"\x1b[2J\a\r\n\x7f"}, std::string{"\xc2\x9b\xff"}, std::string(100'000, 'k')}) {
    builder.add(0s, key, 1);
    builder.add(0s, key, 1);
  }
  Traffic traffic = std::move(builder).finish("", "");
  traffic.warnings = {"The times are coarse."};
  traffic.skipped_rows = 4321;
  const CallsByKey calls{traffic};
  const Comparison comparison = compare(traffic, calls.groups(), {Rate{1, 1s}}, 0s);
  const Report report{traffic, calls.groups(), comparison, recommend(comparison)};
  const std::string table = as_table(report);
  const std::string json = as_json(report);
  for (const std::string& output : {table, json}) {
    EXPECT_TRUE(std::all_of(output.begin(), output.end(), [](char each) {
      return each == '\n' || (each >= ' ' && each <= '~');
    }));
    EXPECT_THAT(output, HasSubstr("The times are coarse."));
  }
  EXPECT_THAT(table, HasSubstr(R"("\x1b[2J\x07\r\n\x7f")"));
  EXPECT_THAT(table, HasSubstr("4,321 unreadable rows"));
  EXPECT_LT(table.size(), 5000U);
  EXPECT_THAT(json, HasSubstr(R"("\u009b\ufffd")"));
  EXPECT_THAT(json, HasSubstr(R"("skipped_rows": 4321)"));
}

}  // namespace
}  // namespace sluice::pick
