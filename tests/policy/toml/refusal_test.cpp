#include <gtest/gtest.h>

#include <initializer_list>
#include <string>
#include <string_view>

#include "policy/toml/fixture.hpp"

namespace sluice::testing {
namespace {

struct Mistake {
  std::string text;
  int line;
  std::string_view advice;
};

void expect_refused(const std::string& before, std::initializer_list<Mistake> mistakes,
                    const std::string& after = {}) {
  for (const Mistake& mistake : mistakes) {
    const std::string place = "sluice: p.toml:" + std::to_string(mistake.line) + ": ";
    const std::string text = std::string{before}.append(mistake.text).append("\n").append(after);
    EXPECT_TRUE(mentions(refusal_of(text), {place, mistake.advice})) << mistake.text;
  }
}

const std::string named_limit = "[[limit]]\nname = 'a'\n";

TEST(PolicyRefusal, HasFileLineCauseAndAdvice) {
  EXPECT_EQ(refusal_of(one_limit + "blockfor = '1h'"),
            R"(sluice: p.toml:4: "blockfor" is no key of a [[limit]]: write block_for)");
}

TEST(PolicyRefusal, UnknownAndStrayedKeys) {
  expect_refused(one_limit, {{"Shadow = true", 4, "write shadow"},
                             {"algo = 'x'", 4, "write algorithm"},
                             {"colour = 1", 4, "write name, match, per,"},
                             {"path = '/a'", 4, "inside match"},
                             {"limit = 5", 4, "write rate ="},
                             {"store = 'memory'", 4, "move it to the top"},
                             {"[[limits]]", 4, "write limit"},
                             {"[[exempt]]\npath = '/a'\nstore = 'file:a'", 6, "move it to the top"},
                             {"[[exempt]]\nmatch = { path = '/a' }", 5, "only attributes"},
                             {"[limit.match]\npath = '/a'\nper = 'address'", 6, "move it above"},
                             {"[[cost]]\ncots = 5", 5, "write cost"}});
  expect_refused("",
                 {{"trusted_proxy = '::1'", 1, "write trusted_proxies"},
                  {"rate = '1/s'", 1, "under a [[limit]]"}},
                 one_limit);
}

TEST(PolicyRefusal, WrongTypes) {
  expect_refused(one_limit, {{"shadow = 'true'", 4, "write shadow = true"},
                             {"block_for = 900", 4, R"(write block_for = "15min")"},
                             {"max_keys = 1e6", 4, "a whole number"},
                             {"cost = 1.5", 4, "a whole number"},
                             {"cost = '5'", 4, "without them"},
                             {"match = '/a'", 4, "write match = {"},
                             {"match = { tier = 2 }", 4, "tier takes text"},
                             {"match = { header = {} }", 4, "header takes text"},
                             {"per = [\n'a',\n['b']]", 6, "per takes text"},
                             {"local_share = '1/0'", 4, "1/3"},
                             {"local_share = '33%'", 4, "1/3"},
                             {"local_share = true", 4, "1/3"}});
  expect_refused("", {{"[limit]\nname = 'a'", 1, "[[limit]]"}, {"limit = [1]", 1, "[[limit]]"}});
}

TEST(PolicyRefusal, BadValues) {
  expect_refused(named_limit, {{"rate = 100", 3, R"(write rate = "100/min")"},
                               {"rate = '100'", 3, "such as 100/s"},
                               {"rate = '1,000/s'", 3, "write 1.5 or 1000"},
                               {"rate = '0/s'", 3, "valid range"},
                               {"rate = '9/month'", 3, R"(add calendar = "UTC")"},
                               {"rate = 'x/month'\ncalendar = 'UTC'", 3, "is not a rate"},
                               {"rate = '9/day'\ncalendar = 'Berlin'", 4, "America/Los_Angeles"},
                               {"rate = '9/day'\ncalendar = ''", 4, "America/Los_Angeles"},
                               {"in_flight = 0", 3, "1 or more"}});
  expect_refused(one_limit, {{"algorithm = 'token-bucket'", 4, R"(write "token_bucket")"},
                             {"algorithm = 'gcra'", 4, R"("fixed_window", "sliding_log")"},
                             {"count = 'failure'", 4, R"(write "failures")"},
                             {"when_full = 'drop'", 4, R"("share" or "spread")"},
                             {"block_for = '15'", 4, "15min"},
                             {"block_for = 'min'", 4, "15min"},
                             {"block_for = '-1s'", 4, "15min"},
                             {"block_for = '1h30m'", 4, "one unit"},
                             {"keep_idle = '99999day'", 4, "ten years"},
                             {"buckets = 0", 4, "valid range"},
                             {"algorithm = 'token_bucket'\nburst = 0", 5, "valid range"},
                             {"max_keys = -1", 4, "1 or more"},
                             {"cost = 3", 4, "write 1 to 2"}});
  expect_refused("",
                 {{"\nipv6_prefix = 4294967360", 2, "1 to 128"},
                  {"\nkeep_idle = '1s'\nmax_keys = 0", 3, "1 or more"},
                  {"when_unavailable = 'local'\nlocal_share = nan", 2, "above 0"},
                  {"trusted_proxies = [\n'::1',\n'10.0.0/8',\n]", 3, "is no address"},
                  {"\nstore = 'disk'", 2, "file:FOLDER"},
                  {"\nstore = 'redis://cache:99999'", 2, "1 to 65535"}},
                 one_limit);
}

TEST(PolicyRefusal, MatchesThatNothingWouldFit) {
  expect_refused(one_limit, {{"match = { paht = '/a' }", 4, R"(write "path")"},
                             {"match = { methods = 'GET' }", 4, R"(write "method")"},
                             {"per = 'adress'", 4, R"(write "address")"},
                             {"per = 'address, user'", 4, "write a list"},
                             {"match = { headers.x-a = 'b' }", 4, "header.x-api-key"},
                             {"match.path = [\n'/a',\n'login']", 6, R"(write "/login")"},
                             {"match.path = '/users/:id'", 4, "write *"},
                             {"match.path = '/users/{id}'", 4, "write *"},
                             {"match.path = '/api/.*'", 4, "write *"},
                             {"match.path = '/a, /b'", 4, "write a list"},
                             {"match.method = 'GET|POST'", 4, "write a list"},
                             {"match.host = 'a.example,b.example'", 4, "write a list"},
                             {"match.path = []", 4, "empty list"},
                             {"match.user = '${USER}'", 4, "only store"},
                             {"match = { a.b = 'x', 'a.b' = 'y' }", 4, "given twice"},
                             {"[[exempt]]\nhost = 'a'\naddress = 'b'", 6, "is no address"}});
}

TEST(PolicyRefusal, Contradictions) {
  expect_refused(one_limit,
                 {{"burst = 5", 4, R"(algorithm = "token_bucket")"},
                  {"algorithm = 'sliding_log'\nbuckets = 5", 5, "remove buckets"},
                  {"calendar = 'UTC'", 3, "one day, week or month"},
                  {"calendar = 'UTC'\nalgorithm = 'fixed_window'", 5, "remove algorithm"},
                  {"in_flight = 3", 4, "a limit for each"},
                  {"deny = true", 4, "remove one"},
                  {"local_share = 0.5", 4, R"(when_unavailable = "local")"},
                  {one_limit, 5, "two limits are named"},
                  {"[[limit]]\nrate = '1/s'", 4, "needs a name"},
                  {"[[limit]]\nname = 'b'", 4, "limits nothing"},
                  {"[[exempt]]", 4, "every request"},
                  {"[[cost]]\nmatch.path = '/a'", 4, "has no cost"},
                  {"[[cost]]\ncost = 2\n[[cost]]\ncost = 3", 6, "put it first"}});
  expect_refused(named_limit, {{"rate = '9/2month'\ncalendar = 'UTC'", 3, "one day, week or month"},
                               {"rate = '9/31day'\ncalendar = 'UTC'", 3, "one day, week or month"},
                               {"in_flight = 1\ncalendar = 'UTC'", 4, "needs a rate"},
                               {"in_flight = 1\nwhen_full = 'admit'", 4, "write max_keys"},
                               {"deny = true\nmax_keys = 5", 4, "remove max_keys"}});
  expect_refused("", {{"\nlocal_share = 0.5", 2, R"(when_unavailable = "local")"}}, one_limit);
}

TEST(PolicyRefusal, WhatTheStoreCannotHold) {
  static_assert(detail::largest_log_in_file == detail::largest_mapped_log);
  static_assert(detail::most_keys_in_file == detail::TableShape::largest_max_keys);
  const std::string log = named_limit + "algorithm = 'sliding_log'\n";
  expect_refused("store = 'file:a'\n", {{log + "rate = '1001/s'", 5, "sliding_window"},
                                        {"max_keys = 100_000_001\n" + one_limit, 2, "at most"}});
  expect_refused("store = 'redis://a'\n", {{log + "rate = '1/1500ns'", 5, "microseconds"}});
  EXPECT_EQ(refusal_of("store = 'file:a'\nmax_keys = 100_000_000\n" + log + "rate = '1000/s'"), "");
  EXPECT_EQ(refusal_of("max_keys = 100_000_001\n" + log + "rate = '1001/1500ns'"), "");
}

TEST(PolicyRefusal, AFileWithNoLimit) {
  expect_refused("", {{"", 1, "no limit"},
                      {"store = 'memory'\n[[exempt]]\npath = '/a'", 1, "no limit"},
                      {"limit = []", 1, "no limit"}});
}

TEST(PolicyRefusal, WhatIsNotToml) {
  std::string deep = "a";
  while (deep.size() < 1'000'000) {
    deep.append(".a");
  }
  expect_refused(one_limit, {{"per = address", 4, "straight quotes"},
                             {"name = 'b'", 4, "each key once"},
                             {"per = " + std::string(5000, '['), 4, "not TOML"},
                             {deep + " = 1", 4, "too many dots"}});
}

TEST(PolicyRefusal, NeverShowsAPassword) {
  for (const std::string line :
       {"store = redis://:hunter2@a", "store = 'redis://:hunter2@a", "store = 'rdis://:hunter2@a'",
        "store = 'redis://:hunter2'", "store = 'redis://:hunter2%@a'", "store = ['hunter2']",
        "stor = 'redis://:hunter2@a'", "trusted_proxies = 'redis://:hunter2@a'",
        "store = 'redis://:$hunter2@a'", "store = 'redis://:${hunter2@a'",
        "'redis://:hunter2@a' = 1", "store = 'hunter2"}) {
    const std::string message = refusal_of(std::string{line}.append("\n").append(one_limit));
    EXPECT_TRUE(mentions(message, {"p.toml:1: "})) << line;
    EXPECT_EQ(message.find("hunter"), std::string::npos) << message;
  }
}

}  // namespace
}  // namespace sluice::testing
