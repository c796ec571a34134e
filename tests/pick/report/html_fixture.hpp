#pragma once

#include <gtest/gtest.h>

#include <array>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>
#include <string>
#include <vector>

#include "pick/run.hpp"

namespace sluice::pick::html {

struct DegenerateLog {
  const char* rows;  ///< time, key, cost
  const char* limit;
};

inline constexpr std::array<DegenerateLog, 7> degenerate_logs{
    {{"1700000000,a,1\n", "1/s"},
     {"1700000000,a,1\n1700000050,b,1\n", "100/min"},
     {"1700000000,a,1\n1700000000,a,1\n1700000000,a,1\n", "2/1us"},
     {"1700000000,a,0\n", "5/s"},
     {"1700000000,a,9\n", "5/s"},
     {"1700000000,a,999999999999999\n1700000001,a,5\n", "999999999999999/day"},
     {"200000000,a,1\n8000000000,a,1\n", "1/3653day"}}};

/// Runs the picker with --html, in a folder of its own.
class Page : public ::testing::Test {
 protected:
  void SetUp() override { std::filesystem::create_directory(folder_); }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  [[nodiscard]] std::string path(const std::string& name) const { return folder_ + "/" + name; }

  std::string log_with(const std::string& text, const std::string& name = "log.csv") const {
    std::ofstream{path(name), std::ios::binary} << text;
    return path(name);
  }

  /// Gives the exit status.
  int write_page(std::vector<std::string> arguments) {
    arguments.insert(arguments.end(), {"--html", path("page.html")});
    std::ostringstream output;
    return run(arguments, output, errors_, std::chrono::nanoseconds{0});
  }

  [[nodiscard]] static std::string contents(const std::string& file) {
    std::ostringstream text;
    text << std::ifstream{file, std::ios::binary}.rdbuf();
    return text.str();
  }

  [[nodiscard]] std::string page() const { return contents(path("page.html")); }
  [[nodiscard]] std::string errors() const { return errors_.str(); }

 private:
  std::string folder_ = ::testing::TempDir() + "page-" + std::to_string(std::random_device{}());
  std::ostringstream errors_;
};

}  // namespace sluice::pick::html
