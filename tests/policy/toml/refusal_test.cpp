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
                             {"colour = 1", 4, "write name, match, except, per,"},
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
                               {"in_flight = 0", 3, "1 or more"},
                               {"in_flight = -9223372036854775808", 3, "1 or more"},
                               {"in_flight = 'automatic'", 3, R"(or "auto")"},
                               {"in_flight = 'Auto'", 3, R"(or "auto")"},
                               {"in_flight = 'auto'\nper = 'address'", 4, "remove per"}});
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
                  {"\nstore = 'redis://cache'", 2, R"(prefix = "sluice")"},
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
  expect_refused(
      one_limit,
      {{"burst = 5", 4, R"(algorithm = "token_bucket")"},
       {"algorithm = 'sliding_log'\nbuckets = 5", 5, "remove buckets"},
       {"calendar = 'UTC'", 3, "one day, week or month"},
       {"calendar = 'UTC'\nalgorithm = 'fixed_window'", 5, "remove algorithm"},
       {"in_flight = 3", 4, "a limit for each"},
       {"deny = true", 4, "remove one"},
       {"local_share = 0.5\nwhen_unavailable = 'deny'", 4, R"(when_unavailable = "local")"},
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
  expect_refused(
      "", {{"when_unavailable = 'deny'\nlocal_share = 0.5", 2, R"(when_unavailable = "local")"}},
      one_limit);
}

TEST(PolicyRefusal, WhatTheStoreCannotHold) {
  const std::string log = named_limit + "algorithm = 'sliding_log'\n";
  expect_refused("store = 'file:a'\n", {{log + "rate = '1001/s'", 5, "sliding_window"},
                                        {"max_keys = 100_000_001\n" + one_limit, 2, "at most"}});
  expect_refused("store = 'redis://a'\nprefix = 'a'\n",
                 {{log + "rate = '1/1500ns'", 6, "microseconds"}});
  EXPECT_EQ(refusal_of("store = 'file:a'\nmax_keys = 100_000_000\n" + log + "rate = '1000/s'"), "");
  EXPECT_EQ(refusal_of("max_keys = 100_000_001\n" + log + "rate = '1001/1500ns'"), "");
}

TEST(PolicyRefusal, AFileWithNoLimit) {
  expect_refused("", {{"", 1, "no limit"},
                      {"store = 'memory'\n[[exempt]]\npath = '/a'", 1, "no limit"},
                      {"limit = []", 1, "no limit"}});
}

TEST(PolicyRefusal, Negations) {
  for (const char* text :
       {"match.method = '!OPTIONS'", "match.method = ['GET', 'not POST']", "match.method = '-GET'",
        "match.method = '^GET'", "match.host = '!a.example'", "match.path = '!/health'",
        "match.path = '/!(health)'", "match.address = '!10.0.0.0/8'", "not = { path = '/a' }",
        "unless.path = '/a'", "match = { not = { plan = 'pro' } }", "match.not = [{ a = 'b' }]",
        "match.except.path = '/a'", "match.method.not = 'GET'", "match.exclude_paths = '/a'",
        "match.'!plan' = 'pro'", "match.Not_Method = 'GET'", "except.method = '!GET'"}) {
    expect_refused(one_limit, {{text, 4, "except"}});
  }
  expect_refused(one_limit, {{"[[exempt]]\nmethod = '!POST'", 5, "except"}});
  EXPECT_EQ(refusal_of(one_limit + "match = { header.x-a = '!b', plan = 'not paid', " +
                       "not_found = '1', exclude = '1', path = '/!a', host = 'not.example' }"),
            "");
}

TEST(PolicyRefusal, AnExceptThatLeavesOutAllOrNothing) {
  const auto beside = [](const std::string& match, const std::string& except) {
    return "match = {" + match + "}\nexcept = {" + except + "}";
  };
  constexpr std::string_view all = "leaves out all";
  constexpr std::string_view nothing = "leaves out nothing";
  expect_refused(one_limit,
                 {{"except = {}", 4, "except is empty"},
                  {"except = '/a'", 4, "write except = {"},
                  {"except.path = [\n'/a',\n'b']", 6, R"(write "/b")"},
                  {beside("", "path = '/*'"), 5, all},
                  {beside("path = '/a/', method = 'GET'", "path = ['/b', '/a']"), 5, all},
                  {beside("path = '/a/*/c'", "path = '/a/*', method = '*'"), 5, all},
                  {beside("address = '10.1.0.0/16'", "address = '10.0.0.0/8'"), 5, all},
                  {beside("header.X-A = 'b'", "header.x-a = '*'"), 5, all},
                  {beside("method = 'POST'", "method = 'OPTIONS'"), 5, nothing},
                  {beside("path = '/api/*'", "path = '/health', plan = 'a'"), 5, nothing},
                  {beside("host = '*.a.example'", "host = '*.b.example'"), 5, nothing},
                  {beside("address = '10.0.0.0/8'", "address = '::/0'"), 5, nothing}});
  for (const std::string& text :
       {beside("", "user = '*'"), beside("method = 'GET'", "method = 'head'"),
        beside("path = '/a/*'", "path = '/a'"), beside("path = '/a/*'", "path = '*.css'"),
        beside("path = '/a/*'", "path = '/%61/b'"), beside("path = '/a/*'", "path = '/A/b'"),
        beside("path = '/a'", "path = '/a', method = 'GET'"),
        beside("path = ['/a', '/b']", "path = ['/b', '/c']"),
        beside("address = '10.0.0.0/8'", "address = '10.0.0.1'")}) {
    EXPECT_EQ(refusal_of(one_limit + text), "") << text;
  }
}

TEST(PolicyRefusal, FailureStatuses) {
  expect_refused(one_limit + "count = 'failures'\n",
                 {{"failure_status = []", 5, "nothing would fail"},
                  {"failure_status = '4xx'", 5, "[401, 403]"},
                  {"failure_status = 99", 5, "100 to 599"},
                  {"failure_status = 4294967697", 5, "100 to 599"},
                  {"failure_status = [100, 599,\n600]", 6, "100 to 599"}});
  expect_refused(one_limit, {{"failure_status = 401", 4, R"(write count = "failures")"}});
}

TEST(PolicyRefusal, WhatCouldNeverApply) {
  const std::string wide = "[[cost]]\nmatch.path = '/api/*'\ncost = 2\n";
  const std::string narrow = "[[cost]]\nmatch.path = '/api/search'\ncost = ";
  expect_refused(one_limit, {{wide + narrow + "5", 7, "put it first"},
                             {"match = { header.X-A = 'b', header.x-a = 'c' }", 4, "given twice"},
                             {"cost = 'path'", 4, "write a [[cost]]"}});
  EXPECT_EQ(refusal_of(one_limit + narrow + "5\n" + wide), "");
  EXPECT_EQ(refusal_of(one_limit + wide + narrow + "2"), "");
}

TEST(PolicyRefusal, WhatIsNotToml) {
  expect_refused(one_limit, {{"per = address", 4, "straight quotes"},
                             {"per = \u201Caddress\u201D", 4, "straight quotes"},
                             {"name = 'b'", 4, "each key once"},
                             {"per = '''a\n\n", 4, "closing quote"},
                             {"[[limit.match]]", 4, "[limit.match]"}});
}

// Each of these is an assertion or undefined behaviour in toml++ 3.3.
TEST(PolicyRefusal, WhatTomlPlusPlusCannotTake) {
  for (const char* text :
       {"[[[limit]]]", "per = [\"address\",}", "per = [}", "[.a]", "[\n", "a = 2027-01-01 1",
        "a = 2027-01-01T:", "caf\u00E9 = 1", "a = 1\u00E9"}) {
    expect_refused(one_limit, {{text, 4, "not TOML"}});
  }
  expect_refused(one_limit, {{"per = \"\"\"a\\\n \u00E9\"\"\"", 5, "join the lines"}});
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

TEST(PolicyRefusal, Overrides) {
  const std::string limit = named_limit + "per = 'user'\nrate = '5/min'\n";
  expect_refused(limit + "[[override]]\nlimit = 'a'\nmatch.user = 'ann'\n",
                 {{"", 5, "has no rate"},
                  {"rate = '9/fortnight'", 8, "fortnight"},
                  {"rate = '9/min'\nburst = 20", 9, "only a token bucket"},
                  {"rate = '9/min'\nalgorithm = 'sliding_log'", 9, "its limit's algorithm"},
                  {"rate = '9/min'\nuntill = 1", 9, "write until"},
                  {"rate = '9/min'\nmatch.path = '/a'", 9, "not in the per"}});
  expect_refused(limit + "[[override]]\nrate = '9/min'\n",
                 {{"limit = 'b'", 7, "no limit is named"},
                  {"match.user = 'ann'", 5, "write the name of a [[limit]]"},
                  {"limit = 'a'", 5, "every key"}});
  expect_refused(named_limit + "per = 'user'\n",
                 {{"in_flight = 2", 6, "no rate to override"},
                  {"rate = '5/min'\ncost = 3", 9, "would never fit"},
                  {"rate = '5/day'\ncalendar = 'UTC'", 9, "day"}},
                 "[[override]]\nlimit = 'a'\nmatch.user = 'ann'\nrate = '2/min'\n");
}

TEST(PolicyRefusal, UntilNeedsADateATimeAndAnOffset) {
  const std::string_view advice = "2027-01-31T00:00:00Z";
  expect_refused(one_limit, {{"until = 2027-01-31", 4, advice},
                             {"until = 2027-01-31T00:00:00", 4, advice},
                             {"until = '2027-01-31T00:00:00Z'", 4, advice},
                             {"until = 1801353600", 4, advice},
                             {"until = 2027-02-30T00:00:00Z", 4, "not TOML"},
                             {"[[exempt]]\npath = '/a'\nuntil = 'tomorrow'", 6, advice},
                             {"[[exempt]]\nuntil = 2027-01-31T00:00:00Z", 4, "every"},
                             {"[[cost]]\ncost = 2\nuntil = 2027-01-31T00:00:00Z", 6, "until"}});
}

}  // namespace
}  // namespace sluice::testing
