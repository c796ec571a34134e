#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdint>
#include <filesystem>
#include <set>
#include <string>
#include <string_view>

#include "mapped/fixture.hpp"
#include "support/example_connection.hpp"
#include "support/race.hpp"

namespace sluice::testing {
namespace {

int number_after(std::string_view label, const std::string& text) {
  return std::stoi(text.substr(text.find(label)).substr(label.size()));
}

/// The program prefork_server on a free port. It is killed when this is destroyed.
class PreforkExample {
 public:
  explicit PreforkExample(const std::filesystem::path& file)
      : process_{{SLUICE_PREFORK_SERVER, "0", file}, folder_.path() / "log"} {
    wait_for_workers(4);
    port_ = static_cast<std::uint16_t>(number_after("127.0.0.1:", process_.output()));
  }

  [[nodiscard]] std::uint16_t port() const { return port_; }
  [[nodiscard]] std::string ask() const { return ExampleConnection{*this}.ask("/"); }

  void kill_and_await_replacement(int worker) {
    ASSERT_THAT(process_.output(), ::testing::HasSubstr(numbered("worker ", worker) + "\n"));
    ASSERT_EQ(::kill(worker, SIGKILL), 0);
    wait_for_workers(1);
  }

 private:
  void wait_for_workers(int count) {
    lines_ += count;
    EXPECT_TRUE(eventually([&] { return std::ranges::count(process_.output(), '\n') == lines_; }))
        << process_.output();
  }

  TemporaryFolder folder_;
  Process process_;
  int lines_ = 1;
  std::uint16_t port_ = 0;
};

using PreforkServerExample = MappedFixture;

TEST_F(PreforkServerExample, KeepsOneCountThroughKilledWorkersAndRestarts) {
  int remaining = 100;
  std::set<int> workers;
  for (int run = 0; run < 2; ++run) {
    PreforkExample server{path};
    for (int request = 1; request <= 20; ++request) {
      const std::string response = server.ask();
      ASSERT_EQ(number_after("X-RateLimit-Remaining: ", response), --remaining);
      const int worker = number_after("X-Worker: ", response);
      workers.insert(worker);
      if (request % 5 == 0) server.kill_and_await_replacement(worker);
    }
  }
  EXPECT_GE(workers.size(), 8U);

  std::atomic<int> admitted = 0;
  {
    const PreforkExample server{path};
    race(
        [&](int) {
          for (int request = 0; request < 25; ++request) {
            admitted += server.ask().starts_with("HTTP/1.1 200") ? 1 : 0;
          }
        },
        4);
  }
  EXPECT_EQ(admitted, remaining);
  EXPECT_THAT(PreforkExample{path}.ask(), ::testing::StartsWith("HTTP/1.1 429"));
}

}  // namespace
}  // namespace sluice::testing
