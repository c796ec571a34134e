#include <gmock/gmock.h>

#include "pick/input/read_log.hpp"

namespace sluice::pick {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

std::string five_calls() {
  return call_line("192.0.2.1", "-", "POST /login?next=/a.css", 401) +
         call_line("192.0.2.2", "-", "GET /login") + call_line("192.0.2.3", "-", "GET /a.css?v=1") +
         call_line("192.0.2.4", "-", "POST //x/../%6Cogin/") +
         call_line("10.0.0.1", "192.0.2.5", "HEAD /health");
}

/// The last digit of each client that is kept.
std::string kept(std::vector<std::string> only, std::vector<std::string> skip = {}) {
  std::string digits;
  const Traffic traffic = read_log(five_calls(), {.clients = {.trusted_proxies = {"10.0.0.1"}},
                                                  .only = std::move(only),
                                                  .skip = std::move(skip)});
  for (const std::string& key : keys_in(traffic))
    digits += key.back();
  return digits;
}

TEST(PickFilter, OnlyNeedsOneValueOfEachFieldThatItNames) {
  EXPECT_EQ(kept({"POST"}), "14");
  EXPECT_EQ(kept({"method=post", "method=HEAD"}), "145");
  EXPECT_EQ(kept({"/login"}), "124");
  EXPECT_EQ(kept({"GET /login"}), "2");
  EXPECT_EQ(kept({"path=/login", "status=4*"}), "1");
  EXPECT_EQ(kept({"address=192.0.2.4/31"}), "45");
  EXPECT_EQ(kept({"header.x-forwarded-for=*"}), "5");
  EXPECT_EQ(kept({"header.x-forwarded-for="}), "1234");
}

TEST(PickFilter, SkipLeavesOutWhatFitsAnyOfItsMatches) {
  EXPECT_EQ(kept({}, {"*.css,/health"}), "124");
  EXPECT_EQ(kept({}, {"GET /login", "status=401"}), "345");
  EXPECT_EQ(kept({"/login"}, {"POST"}), "2");
  EXPECT_THAT(read_log(five_calls(), {.skip = {"GET"}}).reading, HasSubstr("2 calls left out"));
}

TEST(PickFilter, ARowThatIsLeftOutNeedsNoKey) {
  EXPECT_THAT(read_log("{\"ts\":1772600780,\"plan\":\"free\"}\n"
                       "{\"ts\":1772600780,\"plan\":\"pro\",\"user\":\"ann\"}\n",
                       {.only = {"plan=pro"}})
                  .keys,
              ElementsAre("ann"));
}

TEST(PickFilter, AMatchThatCannotWorkIsRefused) {
  const std::string text = five_calls();
  EXPECT_THAT(refusal_of(text, {.only = {"login"}}), StartsWith(R"(--only: "login" is not a)"));
  EXPECT_THAT(refusal_of(text, {.skip = {"/a?b=c"}}), StartsWith("--skip: the path"));
  EXPECT_THAT(refusal_of(text, {.skip = {"address=10.*"}}), StartsWith("--skip: "));
  EXPECT_THAT(refusal_of(text, {.skip = {"plan=a"}}), HasSubstr(R"(no field "plan" for --skip)"));
  EXPECT_THAT(refusal_of(text, {.only = {"PUT"}}), HasSubstr("leave none of its 5 calls"));
}

}  // namespace
}  // namespace sluice::pick
