#pragma once

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <chrono>
#include <sstream>
#include <string>
#include <vector>

#include "pick/run.hpp"

// Runs the whole picker in this process, and spends no time on timing.
namespace sluice::pick {

using Arguments = std::vector<std::string>;

struct Outcome {
  int status;
  std::string output;
  std::string errors;
};

inline Outcome pick(const Arguments& arguments) {
  std::ostringstream output;
  std::ostringstream errors;
  const int status = run(arguments, output, errors, std::chrono::nanoseconds{0});
  return {status, output.str(), errors.str()};
}

inline nlohmann::json pick_json(Arguments arguments) {
  arguments.emplace_back("--json");
  const Outcome outcome = pick(arguments);
  EXPECT_EQ(outcome.status, 0) << outcome.errors;
  return nlohmann::json::parse(outcome.output);
}

inline void expect_failure(const Arguments& arguments, int status, const std::string& message) {
  const Outcome outcome = pick(arguments);
  EXPECT_EQ(outcome.status, status) << message;
  EXPECT_THAT(outcome.errors, ::testing::HasSubstr(message));
  EXPECT_EQ(outcome.output, "");
}

}  // namespace sluice::pick
