#include <gtest/gtest.h>

#include <cstddef>
#include <initializer_list>
#include <string>
#include <vector>

#include "policy/toml/fixture.hpp"

namespace sluice::testing {
namespace {

class ExamplePolicy : public ::testing::Test {
 protected:
  /// How many of 2,000 such requests are admitted at once.
  int admitted(std::initializer_list<Attribute> request,
               RequestOutcome outcome = RequestOutcome::success) {
    int count = 0;
    for (; count < 2000; ++count) {
      Admission admission = policy.check(request);
      if (!admission) break;
      admission.settle(outcome);
    }
    return count;
  }

  Duration now = 1h;
  Policy policy{read_policy(in_project("examples/policy.toml")), {.now = [this] { return now; }}};
};

TEST_F(ExamplePolicy, PlansAndTheCostOfASearch) {
  EXPECT_EQ(admitted({{"plan", "free"}, {"header.x-api-key", "a"}}), 60);
  EXPECT_EQ(admitted({{"plan", "pro"}, {"header.x-api-key", "b"}}), 600);
  EXPECT_EQ(admitted({{"plan", "free"}, {"header.x-api-key", "c"}, {"path", "/search?q=x"}}), 12);
}

TEST_F(ExamplePolicy, FailedLoginsLockOut) {
  const std::initializer_list<Attribute> login{
      {"address", "203.0.113.1"}, {"method", "POST"}, {"path", "/login"}};
  EXPECT_EQ(admitted(login, RequestOutcome::failure), 5);
  now += 14min;
  EXPECT_EQ(admitted(login), 0);
  now += 1min;
  EXPECT_EQ(admitted(login), 1200);
}

TEST_F(ExamplePolicy, Exemptions) {
  EXPECT_TRUE(policy.check({{"address", "192.0.2.7"}}).is_exempt());
  EXPECT_TRUE(policy.check({{"method", "GET"}, {"path", "/static/a.css"}}).is_exempt());
  EXPECT_FALSE(policy.check({{"method", "GET"}, {"path", "/static/../search"}}).is_exempt());
}

TEST_F(ExamplePolicy, UploadsInFlight) {
  std::vector<Admission> uploads;
  uploads.reserve(21);
  for (int count = 0; count < 21; ++count) {
    uploads.push_back(policy.check({{"path", "/upload/a"}}));
  }
  EXPECT_TRUE(static_cast<bool>(uploads[19]));
  EXPECT_FALSE(static_cast<bool>(uploads[20]));
}

TEST(PolicyReference, ShowsOnlyFilesThatLoadAndHasEveryKey) {
  const std::string page = project_text("docs/policy.md");
  const std::string opening = "```toml\n";
  ASSERT_NE(page.find(opening), std::string::npos);
  for (std::size_t at = page.find(opening); at != std::string::npos; at = page.find(opening, at)) {
    at += opening.size();
    EXPECT_EQ(refusal_of(page.substr(at, page.find("```", at) - at)), "");
  }
  namespace file = detail::policy_file;
  for (const file::Words keys : {file::Words{file::top_keys}, file::Words{file::limit_keys}}) {
    for (const std::string_view key : keys) {
      const std::string name{key};
      EXPECT_TRUE(mentions(page, {"`" + name + "`"}) || mentions(page, {"`[[" + name + "]]`"}))
          << name;
    }
  }
}

}  // namespace
}  // namespace sluice::testing
