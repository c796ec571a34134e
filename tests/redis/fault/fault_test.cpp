// A seeded walk through faults of the store, while client processes keep calling. By default each
// fault comes once. SLUICE_FAULT_LAPS makes the walk longer, and SLUICE_FAULT_SEED picks another.

#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdlib>
#include <functional>
#include <random>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "redis/fault/fleet.hpp"
#include "support/redis_cluster.hpp"
#include "support/redis_proxy.hpp"
#include "support/redis_sentinels.hpp"

namespace sluice::testing {
namespace {

using std::chrono::milliseconds;

unsigned long setting(const char* name) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no test changes the environment.
  const char* const text = std::getenv(name);
  return text != nullptr ? std::stoul(text) : 1;
}

/// It returns as soon as the store has recovered.
struct Fault {
  const char* name;
  std::function<void()> happen;
};

struct FaultWalk : ::testing::Test {
  std::size_t pick(std::size_t count) { return random() % count; }

  void linger(std::size_t least_ms, std::size_t most_ms) {
    std::this_thread::sleep_for(milliseconds{least_ms + pick(most_ms - least_ms)});
  }

  void freeze_a_while(RedisServer& server) {
    server.freeze();
    linger(600, 2200);
    server.thaw();
  }

  /// Replies come slowly, then some are lost, and then they come too late.
  void disturb(SlowProxy& proxy) {
    proxy.set_delay(milliseconds{25 + pick(100)});
    linger(200, 400);
    proxy.cut();
    proxy.set_delay(milliseconds{400 + pick(400)});
    linger(600, 1200);
    proxy.set_delay({});
    proxy.cut();
  }

  /// `repair` restores the redundancy that a fault has used up.
  void walk(Fleet& fleet, std::vector<Fault> faults, const std::function<void()>& repair) {
    for (unsigned long lap = 0; lap < setting("SLUICE_FAULT_LAPS"); ++lap) {
      std::ranges::shuffle(faults, random);
      for (const Fault& fault : faults) {
        SCOPED_TRACE("seed " + std::to_string(seed) + ", lap " + std::to_string(lap) + ": " +
                     fault.name);
        linger(50, 200);
        fault.happen();
        std::this_thread::sleep_for(std::chrono::seconds{1});
        ASSERT_NO_FATAL_FAILURE(fleet.expect_limit_to_hold());
        repair();
      }
    }
  }

  const unsigned long seed = setting("SLUICE_FAULT_SEED");
  std::mt19937_64 random{seed};
};

/// Node 0 is behind a proxy. Slots move between nodes 0 and 1. Nodes 2 and 3 take turns as primary.
struct ClusterFaults : FaultWalk {
  ClusterFaults() {
    announce_proxy();
    cluster.order(replica, {"CLUSTER", "REPLICATE", cluster.id(primary)});
    await_replica();
    await_recovery();
  }

  void announce_proxy() {
    cluster.order(0, {"CONFIG", "SET", "cluster-announce-port", std::to_string(proxy.port())});
    cluster.wait_until_says(1, "NODES", proxy.address());
  }

  void await_replica() {
    ASSERT_TRUE(eventually([&] {
      const RawReply role = cluster.order(replica, {"ROLE"});
      return role.elements.size() > 3 && role.elements[3].text == "connected";
    }));
    for (const std::size_t node : {0U, 1U}) {
      cluster.wait_until_says(node, "NODES", "slave " + cluster.id(primary));
    }
  }

  void await_recovery() {
    for (const std::size_t node : {std::size_t{0}, std::size_t{1}, primary}) {
      cluster.wait_until_says(node, "INFO", "cluster_state:ok");
    }
    for (const std::size_t node : {0U, 1U}) {
      ASSERT_TRUE(eventually([&] {
        return cluster.node(node)
            .command({"GET", replicated_key})
            .text.ends_with(cluster.node(primary).address());
      }));
    }
  }

  void restart_a_primary() {
    cluster.node(1).kill();
    linger(100, 500);
    cluster.node(1).restart();
    await_recovery();
  }

  void fail_over(bool kills_primary) {
    if (kills_primary) cluster.node(primary).kill();
    linger(100, 500);
    // An election would not do, since the nodes refuse to vote again for half a minute.
    cluster.order(replica, {"CLUSTER", "FAILOVER", "TAKEOVER"});
    std::swap(primary, replica);
    await_recovery();
    if (kills_primary) cluster.node(replica).restart();
  }

  void reshard() {
    const std::size_t from = holder;
    holder = 1 - holder;
    const std::string from_id = cluster.id(from);
    const std::string to_id = cluster.id(holder);
    std::vector<std::string> slots;
    for (int slot = 0; slot < 100; ++slot) {
      slots.push_back(std::to_string(slot));
      cluster.order(holder, {"CLUSTER", "SETSLOT", slots.back(), "IMPORTING", from_id});
      cluster.order(from, {"CLUSTER", "SETSLOT", slots.back(), "MIGRATING", to_id});
    }
    linger(300, 600);
    const std::string port = std::to_string(cluster.node(holder).port());
    for (const std::string& slot : slots) {
      for (const RawReply& key :
           cluster.order(from, {"CLUSTER", "GETKEYSINSLOT", slot, "100000"}).elements) {
        cluster.order(from, {"MIGRATE", "127.0.0.1", port, key.text, "0", "20000"});
      }
      cluster.order(holder, {"CLUSTER", "SETSLOT", slot, "NODE", to_id});
      cluster.order(from, {"CLUSTER", "SETSLOT", slot, "NODE", to_id});
    }
  }

  RedisCluster cluster;
  SlowProxy proxy{cluster.node(0).port()};
  const std::string replicated_key = cluster.key_on(2, "key");
  std::size_t primary = 2;
  std::size_t replica = 3;
  /// The node that has the slots which move.
  std::size_t holder = 0;
};

TEST_F(ClusterFaults, TheLimitSurvivesThem) {
  Fleet fleet{{proxy.url(), cluster.node(1).url()}};
  walk(fleet,
       {{"a primary restarts", [&] { restart_a_primary(); }},
        {"a primary is killed and replaced", [&] { fail_over(true); }},
        {"a primary is replaced while it runs", [&] { fail_over(false); }},
        {"a node freezes", [&] { freeze_a_while(cluster.node(pick(2) == 0 ? primary : pick(2))); }},
        {"slots move", [&] { reshard(); }},
        {"the network is slow", [&] { disturb(proxy); }}},
       [&] { await_replica(); });
}

struct SentinelFaults : FaultWalk {
  void kill_primary() {
    group.primary().kill();
    group.await_failover();
    // It comes back empty, and believing that it is a primary.
    group.replica().restart();
  }

  void freeze_primary() {
    group.primary().freeze();
    group.await_failover();
    group.replica().thaw();
  }

  void lose_sentinels() {
    RedisServer& lost = group.sentinel(1 + pick(2));
    lost.kill();
    disturb(proxy);
    lost.restart();
    group.await_agreement();
  }

  SentinelGroup group{3};
  SlowProxy proxy{group.sentinel(0).port()};
};

TEST_F(SentinelFaults, TheLimitSurvivesThem) {
  Fleet fleet{{"redis+sentinel://" + proxy.address() + ',' + group.sentinel(1).address() + ',' +
               group.sentinel(2).address() + "/limits/1"}};
  walk(fleet,
       {{"the primary is killed", [&] { kill_primary(); }},
        {"the primary freezes until it is replaced", [&] { freeze_primary(); }},
        {"one Sentinel is killed, and one is slow", [&] { lose_sentinels(); }}},
       [&] { group.attach_replica(); });
}

}  // namespace
}  // namespace sluice::testing
