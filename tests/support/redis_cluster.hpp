#pragma once

#include <cstddef>
#include <deque>
#include <stdexcept>
#include <string>
#include <vector>

#include "support/process.hpp"
#include "support/redis_server.hpp"

namespace sluice::testing {

/// Three primaries with a third of the slots each, and a fourth node that has none. It takes about
/// two seconds to start, since a new primary waits that long before it serves.
class RedisCluster {
 public:
  static constexpr std::size_t primaries = 3;
  static constexpr std::size_t slots_each = 5462;

  RedisCluster() {
    for (std::size_t index = 0; index <= primaries; ++index) {
      const std::string bus = std::to_string(free_port());
      const RedisServer& added = nodes_.emplace_back(std::vector<std::string>{
          "--cluster-enabled", "yes", "--cluster-port", bus, "--repl-diskless-sync-delay", "0"});
      order(index, {"CLUSTER", "SET-CONFIG-EPOCH", std::to_string(index + 1)});
      if (index < primaries) {
        const std::size_t end = index + 1 == primaries ? 16'384 : (index + 1) * slots_each;
        order(index, {"CLUSTER", "ADDSLOTSRANGE", std::to_string(index * slots_each),
                      std::to_string(end - 1)});
      }
      for (std::size_t earlier = 0; earlier < index; ++earlier) {
        order(earlier, {"CLUSTER", "MEET", "127.0.0.1", std::to_string(added.port()), bus});
      }
    }
    for (std::size_t index = 0; index <= primaries; ++index) {
      wait_until_says(index, "INFO", "cluster_state:ok");
      wait_until_says(index, "NODES", id(primaries));
    }
  }

  [[nodiscard]] RedisServer& node(std::size_t index) { return nodes_[index]; }
  [[nodiscard]] std::string id(std::size_t index) const {
    return order(index, {"CLUSTER", "MYID"}).text;
  }

  [[nodiscard]] std::string slot(const std::string& key) const {
    return order(0, {"CLUSTER", "KEYSLOT", key}).text;
  }

  /// A key that starts with `stem`, in a slot that the node had at the start.
  [[nodiscard]] std::string key_on(std::size_t index, std::string stem) const {
    while (std::stoul(slot(stem)) / slots_each != index) {
      stem += '+';
    }
    return stem;
  }

  /// A command that must succeed.
  RawReply order(std::size_t index, const std::vector<std::string>& words) const {
    RawReply reply = nodes_[index].command(words);
    if (reply.is_error) throw std::runtime_error{reply.text};
    return reply;
  }

  void wait_until_says(std::size_t index, const std::string& topic, const std::string& text) const {
    const auto says = [&] { return order(index, {"CLUSTER", topic}).text.find(text) != text.npos; };
    if (!eventually(says)) throw std::runtime_error{"CLUSTER " + topic + " never said " + text};
  }

 private:
  std::deque<RedisServer> nodes_;
};

}  // namespace sluice::testing
