#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <string>

#include "http/fixture.hpp"
#include "support/process.hpp"

namespace sluice::testing {
namespace {

TEST_P(Http, CurlDoesNotTakeADeniedResumeForAFinishedDownload) {
  const auto site = serve(per_minute(1));
  EXPECT_EQ(site.get().status, 200);
  const TemporaryFolder folder;
  const std::filesystem::path file = folder.path() / "download";
  std::ofstream{file} << std::string(1000, 'x');

  Process curl{{SLUICE_CURL, "--disable", "--noproxy", "*", "--silent", "--fail", "--continue-at",
                "-", "--output", file, "--write-out", "status %{http_code}",
                "http://127.0.0.1:" + std::to_string(site.server->port()) + "/"},
               folder.path() / "log"};
  EXPECT_NE(curl.wait(), 0);
  EXPECT_THAT(curl.output(), ::testing::HasSubstr("status 429"));
  EXPECT_EQ(std::filesystem::file_size(file), 1000);
}

}  // namespace
}  // namespace sluice::testing
