#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <sluice/detail/base/refuse.hpp>
#include <sluice/redis/detail/client/cluster.hpp>
#include <sluice/redis/detail/client/node.hpp>
#include <sluice/redis/detail/client/tls.hpp>
#include <sluice/redis/detail/client/url.hpp>
#include <sluice/redis/redis_client_options.hpp>

namespace sluice::detail::redis {

/// Knows the servers, and which to try for a key. A wrong guess costs only a redirect. Nodes live
/// as long as the router, so calls hold plain pointers to them.
class Router {
 public:
  Router(const std::vector<std::string>& urls, const RedisClientOptions& options)
      : options_{options} {
    constexpr Duration shortest = std::chrono::milliseconds{1};
    constexpr Duration longest = std::chrono::hours{24};
    Range<Duration>{"connect_timeout", shortest, longest}.require(options.connect_timeout.get());
    Range<Duration>{"command_timeout", shortest, longest}.require(options.command_timeout.get());
    Range<Duration>{"outage_pause", Duration{}, longest}.require(options.outage_pause.get());
    Range<Cost>{"pool_size", 1, 10'000}.require(options.pool_size);
    if (urls.empty()) refuse("a RedisClient needs at least one URL");

    const bool uses_tls = parse_url(urls.front()).uses_tls;
    const RedisTlsOptions& tls = options.tls;
    if (uses_tls) {
      tls_ = make_tls_context(tls);
    } else if (!(tls.ca_file + tls.certificate_file + tls.key_file + tls.server_name).empty()) {
      refuse("TLS options are set, but the Redis URL does not start with rediss://");
    }
    for (const std::string& url : urls) {
      Endpoint endpoint = parse_url(url);
      if (endpoint.uses_tls != uses_tls) refuse("some Redis URLs use TLS, and some do not");
      seeds_.push_back(&nodes_.emplace_back(std::move(endpoint), options_, tls_.get()));
    }
    entrances_ = seeds_;
  }

  [[nodiscard]] const RedisClientOptions& options() const noexcept { return options_; }

  [[nodiscard]] std::unique_lock<std::mutex> lock() { return std::unique_lock{mutex_}; }

  /// The key's owner. If that is unknown or has failed this call, any other server, which will run
  /// the call or name the owner: so a failover is found. Null when enough have failed.
  Node* node_for(std::string_view key, std::span<Node* const> failed,
                 const std::unique_lock<std::mutex>& /*held*/) {
    const auto is_usable = [&](Node* node) {
      return node != nullptr && std::ranges::find(failed, node) == failed.end();
    };
    if (!owners_.empty()) {
      if (Node* const owner = owners_[slot_of(key)]; is_usable(owner)) return owner;
    }
    if (failed.size() > seeds_.size() + 2) return nullptr;
    for (std::size_t tried = 0; tried < entrances_.size(); ++tried, ++entrance_) {
      entrance_ %= entrances_.size();
      if (is_usable(entrances_[entrance_])) return entrances_[entrance_];
    }
    return nullptr;
  }

  /// A server not met before gets the first URL's login.
  Node& node_at(const Address& address) {
    const std::lock_guard guard{mutex_};
    return find_or_add(address);
  }

  /// False if that was known.
  bool set_owner(std::string_view key, Node& owner) {
    const std::lock_guard guard{mutex_};
    owners_.resize(slot_count);
    return std::exchange(owners_[slot_of(key)], &owner) != &owner;
  }

  /// Slots seldom move alone, so after one has, this asks for the whole map: at most once a second.
  void refresh(Node& source, Time deadline) {
    if (!claim_refresh()) return;
    Lease lease{source, deadline};
    if (lease.begin().has_value()) return;
    lease.commands().add({"CLUSTER", "SLOTS"});
    lease.send();
    if (const Reply reply = lease.receive()) {
      adopt(parse_slot_ranges(*reply, source.endpoint.address));
    }
  }

 private:
  Node& find_or_add(const Address& address) {
    for (Node& node : nodes_) {
      if (node.endpoint.address == address) return node;
    }
    Endpoint endpoint = nodes_.front().endpoint;
    endpoint.address = address;
    return nodes_.emplace_back(std::move(endpoint), options_, tls_.get());
  }

  bool claim_refresh() {
    const std::lock_guard guard{mutex_};
    if (now() < next_refresh_) return false;
    next_refresh_ = now() + std::chrono::seconds{1};
    return true;
  }

  void adopt(const std::vector<SlotRange>& ranges) {
    if (ranges.empty()) return;
    const std::lock_guard guard{mutex_};
    const auto is_entrance = [&](Node& node) {
      return std::ranges::find(entrances_, &node) != entrances_.end();
    };
    entrances_ = seeds_;
    owners_.assign(slot_count, nullptr);
    for (const SlotRange& range : ranges) {
      std::ranges::fill(std::span{owners_}.subspan(range.first, range.last - range.first + 1),
                        &find_or_add(range.servers.front()));
      for (const Address& server : range.servers) {
        if (Node& node = find_or_add(server); !is_entrance(node)) entrances_.push_back(&node);
      }
    }
    for (Node& node : nodes_) {
      if (!is_entrance(node)) node.pool.close_all();
    }
  }

  const RedisClientOptions options_;
  std::unique_ptr<TlsContext> tls_;
  std::vector<Node*> seeds_;

  std::mutex mutex_;
  std::deque<Node> nodes_;
  /// The seeds and the cluster's present members, and the one of them that is tried first.
  std::vector<Node*> entrances_;
  std::size_t entrance_ = 0;
  /// By slot. Empty until a redirect shows that this is a cluster.
  std::vector<Node*> owners_;
  Time next_refresh_ = Time::min();
};

}  // namespace sluice::detail::redis
