#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <random>
#include <string>
#include <string_view>

#include "policy/toml/fixture.hpp"

namespace sluice::testing {
namespace {

void mutate(std::string& text, std::mt19937& random) {
  constexpr auto values =
      std::to_array<std::string_view>({"0", "-1", "9223372036854775807", "inf", "true", "''", "'*'",
                                       "[]", "[[]]", "{}", "{ a = {} }", "2027-01-01", "'1/month'",
                                       "'1/1us'", "'999999999999999/s'", "'${'", R"("\u0000\n")"});
  const std::size_t at = random() % text.size();
  const std::size_t line_start = text.rfind('\n', at) + 1;
  const std::size_t line_end = std::min(text.find('\n', line_start), text.size() - 1);
  const std::string line = text.substr(line_start, line_end + 1 - line_start);
  switch (random() % 6) {
    case 0: text[at] = static_cast<char>(random()); break;
    case 1: text[at] = text[random() % text.size()]; break;
    case 2: text.erase(at, 1 + random() % 8); break;
    case 3: text.erase(line_start, line.size()); break;
    case 4: text.insert(text.rfind('\n', random() % text.size()) + 1, line); break;
    default:
      if (const std::size_t mark = text.find('=', line_start); mark < line_end) {
        text.replace(mark + 1, line_end - mark - 1, values[random() % values.size()]);
      }
  }
}

/// Either the reader names a line of the file, or the policy takes what it has read.
bool is_read_or_well_refused(const std::string& text) {
  const std::string message = refusal_of(text);
  if (message.empty()) {
    PolicyConfig config = parsed(text);
    config.store = "memory";
    Policy policy{config};
    static_cast<void>(policy.check({{"address", "203.0.113.1"}, {"path", "/search"}}));
    return true;
  }
  const std::string start = "sluice: p.toml:";
  EXPECT_TRUE(message.starts_with(start)) << message;
  const long line = std::stol(message.substr(start.size()));
  EXPECT_TRUE(line >= 1 && line <= std::ranges::count(text, '\n') + 1) << message;
  EXPECT_EQ(message.find('\n'), std::string::npos) << message;
  return false;
}

TEST(PolicyMutation, AnyTextIsReadOrRefusedWithItsLine) {
  const std::array seeds{project_text("examples/policy.toml"),
                         project_text("tests/policy/toml/every_key.toml")};
  std::mt19937 random{18};
  constexpr int rounds = 2000;
  int read = 0;
  for (int round = 0; round < rounds && !HasFailure(); ++round) {
    std::string text = seeds[random() % seeds.size()];
    for (auto left = 1 + random() % 3; left > 0; --left) {
      mutate(text, random);
    }
    if (random() % 10 == 0) text.resize(random() % text.size());
    SCOPED_TRACE(text);
    read += is_read_or_well_refused(text) ? 1 : 0;
  }
  EXPECT_GT(read, rounds / 10);
  EXPECT_LT(read, rounds / 2);
}

}  // namespace
}  // namespace sluice::testing
