#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <deque>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "support/process.hpp"
#include "support/redis_server.hpp"

namespace sluice::testing {

/// A primary and its replica, watched by Sentinels under the name "limits". Several Sentinels take
/// about two seconds to find each other.
class SentinelGroup {
 public:
  explicit SentinelGroup(std::size_t count) {
    attach_replica();
    for (std::size_t index = 0; index < count; ++index) {
      const RedisServer& added = sentinels_.emplace_back(std::vector<std::string>{"--sentinel"});
      added.command({"SENTINEL", "MONITOR", "limits", "127.0.0.1", std::to_string(primary().port()),
                     std::to_string(count / 2 + 1)});
      added.command({"SENTINEL", "SET", "limits", "down-after-milliseconds", "1000",
                     "failover-timeout", "2000"});
    }
    for (const RedisServer& watcher : sentinels_) {
      require("a Sentinel did not find the others", [&] {
        return watcher.command({"SENTINEL", "SENTINELS", "limits"}).elements.size() == count - 1 &&
               watcher.command({"SENTINEL", "SLAVES", "limits"}).elements.size() == 1;
      });
    }
  }

  [[nodiscard]] RedisServer& primary() { return servers_[primary_]; }
  [[nodiscard]] RedisServer& replica() { return servers_[1 - primary_]; }
  [[nodiscard]] RedisServer& sentinel(std::size_t index) { return sentinels_[index]; }

  /// Waits until every Sentinel names the replica, which is then the `primary`.
  void await_failover() {
    require("no failover took place", [&] { return all_name(replica()); });
    primary_ = 1 - primary_;
  }

  /// Waits until the Sentinels agree on a primary, whichever it is.
  void await_agreement() {
    require("the Sentinels do not agree", [&] {
      if (all_name(replica())) primary_ = 1 - primary_;
      return all_name(primary()) && primary().command({"ROLE"}).elements[0].text == "master";
    });
  }

  /// The Sentinels would do this too, but only after many seconds.
  void attach_replica() {
    replica().command({"REPLICAOF", "127.0.0.1", std::to_string(primary().port())});
    require("the replica did not catch up", [&] {
      const RawReply role = replica().command({"ROLE"});
      return role.elements.size() > 3 && role.elements[3].text == "connected" &&
             primary().statistic("rdb_bgsave_in_progress:") == 0;
    });
  }

 private:
  static void require(const char* complaint, const std::function<bool()>& condition) {
    // An election that splits the vote is repeated only after a while.
    for (int election = 0; election < 2; ++election) {
      if (eventually(condition)) return;
    }
    throw std::runtime_error{complaint};
  }

  [[nodiscard]] bool all_name(const RedisServer& server) const {
    return std::ranges::all_of(sentinels_, [&](const RedisServer& watcher) {
      const RawReply named = watcher.command({"SENTINEL", "GET-MASTER-ADDR-BY-NAME", "limits"});
      return named.elements.at(1).text == std::to_string(server.port());
    });
  }

  std::array<RedisServer, 2> servers_{RedisServer{{"--repl-diskless-sync-delay", "0"}},
                                      RedisServer{{"--repl-diskless-sync-delay", "0"}}};
  std::size_t primary_ = 0;
  std::deque<RedisServer> sentinels_;
};

}  // namespace sluice::testing
