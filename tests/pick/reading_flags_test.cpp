#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <random>

#include "pick/input/read_log.hpp"
#include "pick/program.hpp"

namespace sluice::pick {
namespace {

using ::testing::HasSubstr;

class PickReadingFlags : public ::testing::Test {
 protected:
  void SetUp() override {
    std::ofstream{log} << call_line("10.0.0.1", "192.0.2.1", "GET /a")
                       << call_line("10.0.0.2", "192.0.2.1", "POST /b")
                       << call_line("10.0.0.2", "2001:db8:0:1::1", "GET /c.css")
                       << call_line("10.0.0.2", "2001:db8:0:2::1", "GET /a");
  }

  void TearDown() override {
    std::filesystem::remove(log);
    std::filesystem::remove(policy);
  }

  const std::string log = ::testing::TempDir() + "pick-" + std::to_string(std::random_device{}());
  const std::string policy = log + ".toml";
};

TEST_F(PickReadingFlags, EachReachesTheReaderAndLeavesTheLogAnArgument) {
  const auto keys = [this](Arguments flags) {
    flags.push_back(log);
    return pick_json(flags).at("keys");
  };
  EXPECT_EQ(keys({"--format", "nginx"}), 2);
  EXPECT_EQ(keys({"--trusted-proxy", "10.0.0.1,10.0.0.2"}), 3);
  EXPECT_EQ(keys({"--trusted-proxy", "10.0.0.0/8", "--ipv6-prefix", "48"}), 2);
  EXPECT_EQ(keys({"--key", "address,path"}), 4);
  EXPECT_EQ(keys({"--key", "path", "--only", "GET", "--skip", "*.css,*.js"}), 1);
  expect_failure({log, "--format", "ngnix"}, 2, "--format: \"ngnix\"");
  expect_failure({log, "--trusted-proxy", "balancer"}, 2, "--trusted-proxy: ");
  expect_failure({log, "--skip", "css"}, 2, "--skip: \"css\"");
}

TEST_F(PickReadingFlags, ADraftKeepsHowClientsWereFoundAndItsReplayFindsThemSo) {
  const Arguments flags{log,  "--trusted-proxy", "10.0.0.0/8",     "--ipv6-prefix",
                        "56", "--key",           "address,method", "--suggest-policy"};
  const std::string draft = pick(flags).output;
  for (const char* const line : {R"(trusted_proxies = ["10.0.0.0/8"])", "ipv6_prefix = 56",
                                 R"(per = ["address", "method"])"}) {
    EXPECT_THAT(draft, HasSubstr(line));
  }
  std::ofstream{policy} << draft;
  EXPECT_THAT(pick_json({log}).at("warnings").dump(), HasSubstr("--trusted-proxy"));
  EXPECT_THAT(pick_json({log, "--policy", policy}).at("warnings").dump(),
              ::testing::Not(HasSubstr("--trusted-proxy")));
  expect_failure({log, "--policy", policy, "--trusted-proxy", "10.0.0.1"}, 2, "--trusted-proxy");
}

}  // namespace
}  // namespace sluice::pick
