#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/example_connection.hpp"
#include "support/process.hpp"

namespace sluice::testing {

/// The program beast_server on a free port, ready for requests.
class BeastExample {
 public:
  /// The arguments are those after the port.
  explicit BeastExample(std::vector<std::string> arguments)
      : process_{command(std::move(arguments)), folder_.path() / "log"} {
    constexpr std::string_view ready = "listening on http://127.0.0.1:";
    eventually([&] { return process_.output().ends_with('\n') || !process_.is_running(); });
    const std::string log = process_.output();
    if (!log.starts_with(ready)) throw std::runtime_error{"the server said: " + log};
    port_ = static_cast<std::uint16_t>(std::stoi(log.substr(ready.size())));
  }

  [[nodiscard]] std::uint16_t port() const { return port_; }
  [[nodiscard]] Process& process() { return process_; }

 private:
  static std::vector<std::string> command(std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), {SLUICE_BEAST_SERVER, "0"});
    return arguments;
  }

  TemporaryFolder folder_;
  Process process_;
  std::uint16_t port_ = 0;
};

}  // namespace sluice::testing
