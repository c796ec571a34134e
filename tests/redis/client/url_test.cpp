#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <utility>
#include <vector>

#include "redis/client/counting.hpp"

namespace sluice::testing {
namespace {

using detail::redis::Address;
using detail::redis::parse_url;

TEST(RedisUrl, NamesAHostAPortOrAPath) {
  EXPECT_EQ(parse_url("redis://cache").address, (Address{"cache", 6379}));
  EXPECT_EQ(parse_url("redis://cache:1/").address, (Address{"cache", 1}));
  EXPECT_EQ(parse_url("redis://[::1]").address, (Address{"::1", 6379}));
  EXPECT_EQ(parse_url("rediss://[::1]:65535/2").address.text(), "[::1]:65535");
  EXPECT_EQ(parse_url("unix:///run/a@b%20c?db=1").address, (Address{"/run/a@b c", 0}));
  EXPECT_EQ(parse_url("redis+unix:///run/r").address.text(), "/run/r");
}

TEST(RedisUrl, CarriesALoginAndADatabase) {
  for (const char* url : {"redis://a%3Ab:p%40:/@s@cache/3", "unix://a%3ab:p%40:/@s@/run/r?db=3"}) {
    const detail::redis::Endpoint endpoint = parse_url(url);
    EXPECT_EQ(endpoint.user, "a:b");
    EXPECT_EQ(endpoint.password, "p@:/@s");
    EXPECT_EQ(endpoint.database, 3);
  }
  EXPECT_EQ(parse_url("redis://:word@cache").password, "word");
  EXPECT_EQ(parse_url("redis://word@cache").password, "word");
}

TEST(RedisUrl, MayBeWrittenForValkey) {
  EXPECT_FALSE(parse_url("valkey://cache").uses_tls);
  EXPECT_TRUE(parse_url("valkeys://cache").uses_tls);
  EXPECT_TRUE(detail::redis::parse_sentinel_url("valkeys+sentinel://a/b")->sentinels[0].uses_tls);
}

TEST(RedisUrl, NamesSentinelsAndTheirService) {
  const auto url = detail::redis::parse_sentinel_url(
      "redis+sentinel://app:word@one,[::1]:5/my%20limits/3?sentinel_password=a%40b");
  ASSERT_TRUE(url);
  ASSERT_EQ(url->sentinels.size(), 2U);
  EXPECT_EQ(url->sentinels[0].address, (Address{"one", 26'379}));
  EXPECT_EQ(url->sentinels[1].address, (Address{"::1", 5}));
  EXPECT_EQ(url->sentinels[1].password, "a@b");
  EXPECT_EQ(url->sentinels[1].database, 0);
  EXPECT_EQ(url->service, "my limits");
  EXPECT_EQ(url->primary.password, "word");
  EXPECT_EQ(url->primary.database, 3);
}

TEST(RedisUrl, ABadOneIsRefusedWithItsCauseAndWithoutItsPassword) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "does not start"},
      {"http://:hunter2@cache", "does not start"},
      {"redis://:hunter2@", "no host"},
      {"redis://user:hunter2", "port"},
      {"redis://:hunter2@cache:0", "port"},
      {"redis://:hunter2@cache:65536", "port"},
      {"redis://:hunter2@[::1]6379", "port"},
      {"redis://:hunter2@[::1", "without its ]"},
      {"redis://:hunter2@a%0Ab", "character"},
      {"redis://:hunter2@a,b", "character"},
      {"redis://:hunter2@caf%C3%A9", "character"},
      {"redis://:hunter2@cache:63x", "port"},
      {"redis://:hunter2%zz@cache", "hex digits"},
      {"unix://:hunter2@/run/a%00b", "zero"},
      {"redis://:hunter2@cache/-1", "database"},
      {"redis://:hunter2%4@cache", "hex digits"},
      {"redis://cache?password=hunter2", "query"},
      {"redis+sentinel://:hunter2@one,two", "no service"},
      {"redis+sentinel://:hunter2@one,,two/limits", "no host"},
      {"redis+sentinel://one/limits?password=hunter2", "query"},
      {"redis+sentinel://one/limits?sentinel_password=a@hunter2/x", "%40"},
      {"unix://:hunter2@relative", "absolute path"},
      {"unix:///run/r?password=hunter2", "query"},
      {"unix:///" + std::string(103, 'x'), "103 bytes"}};
  for (const auto& bad : cases) {
    const auto build = [&] { return RedisClient{bad.first}; };
    EXPECT_TRUE(is_refused(build, {bad.second})) << bad.first;
    EXPECT_FALSE(is_refused(build, {"hunter2"})) << bad.first;
  }
}

TEST(RedisClientOptions, BadOnesAreRefusedByName) {
  const auto with = [](const RedisClientOptions& options) {
    return [options] { return RedisClient{"redis://cache", options}; };
  };
  EXPECT_TRUE(is_refused(with({.connect_timeout = 0s}), {"connect_timeout"}));
  EXPECT_TRUE(
      is_refused(with({.command_timeout = std::chrono::hours::max()}), {"command_timeout"}));
  EXPECT_TRUE(is_refused(with({.pool_size = 0}), {"pool_size"}));
  EXPECT_TRUE(is_refused(with({.outage_pause = -1s}), {"outage_pause"}));
  EXPECT_TRUE(is_refused(with({.tls = {.ca_file = "ca.pem"}}), {"rediss://"}));
  EXPECT_TRUE(is_refused([] { return RedisClient{std::vector<std::string>{}}; }, {"one URL"}));
  EXPECT_TRUE(is_refused([] { return RedisClient{{"redis://a", "rediss://b"}}; }, {"use TLS"}));
  EXPECT_TRUE(is_refused(
      [] {
        return RedisClient{{"redis://a", "redis+sentinel://b/c"}};
      },
      {"only one"}));
}

}  // namespace
}  // namespace sluice::testing
