#pragma once

#include <hiredis/hiredis.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <functional>
#include <list>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include <sluice/redis/detail/client/cluster.hpp>
#include <sluice/redis/detail/client/node.hpp>
#include <sluice/redis/detail/client/protocol.hpp>
#include <sluice/redis/detail/client/router.hpp>
#include <sluice/redis/script_runner.hpp>

namespace sluice::detail::redis {

/// Carries one batch to its servers, in rounds. A round sends each server its share, and then reads
/// all the replies. A call goes into the next round only if it is certain not to have run; until
/// then its reply holds the error that stands if there is no such round.
class Dispatch {
 public:
  Dispatch(Router& router, const RedisScript& script, std::span<const ScriptCall> calls,
           std::span<ScriptReply> replies)
      : router_{router},
        script_{script},
        calls_{calls},
        replies_{replies},
        deadline_{now() + router.options().command_timeout.get()},
        digest_{script.digest()},
        // A call that met NOSCRIPT could be overtaken by a later one on its key.
        leads_with_source_{repeats_a_key(calls)} {
    jobs_.reserve(calls.size());
    for (std::size_t index = 0; index < calls.size(); ++index) {
      jobs_.push_back({index});
    }
  }

  void run() {
    for (int rounds = 1; !jobs_.empty(); ++rounds) {
      route();
      exchange();
      std::erase_if(jobs_, [](const Job& job) { return job.is_done; });
      if (jobs_.empty()) break;
      if (std::exchange(must_wait_, false)) {
        wait_for_migration();
        rounds = 0;
      }
      if (rounds == most_rounds || now() >= deadline_) break;
    }
    for (const Job& job : jobs_) {
      give_up(job);
    }
    if (new_owner_ != nullptr && !has_failed(*new_owner_)) router_.refresh(*new_owner_, deadline_);
  }

 private:
  static constexpr int most_rounds = 16;

  struct Job {
    std::size_t index;
    Node* node = nullptr;
    bool is_asking = false;  ///< ASK chose the node.
    bool is_done = false;
  };

  /// One server's share of a round.
  struct Leg {
    Leg(std::span<Job> share, Time deadline) : jobs{share}, lease{*share[0].node, deadline} {}

    std::span<Job> jobs;
    Lease lease;
    bool loads_script = false;
  };

  static std::string_view key_of(const ScriptCall& call) noexcept {
    return call.keys.empty() ? std::string_view{} : call.keys.front();
  }

  static bool repeats_a_key(std::span<const ScriptCall> calls) {
    if (calls.size() < 2) return false;
    std::vector<std::size_t> hashes;
    hashes.reserve(calls.size());
    for (const ScriptCall& call : calls) {
      hashes.push_back(std::hash<std::string_view>{}(key_of(call)));
    }
    std::ranges::sort(hashes);
    return std::ranges::adjacent_find(hashes) != hashes.end();
  }

  /// Sorts the jobs by node. Every thread takes its connections in that order, so none deadlock.
  void route() {
    {
      // Held throughout, so that one key's calls do not part ways.
      const std::unique_lock lock = router_.lock();
      for (Job& job : jobs_) {
        if (!job.is_asking) job.node = router_.node_for(key_of(calls_[job.index]), failed_, lock);
        if (job.node == nullptr) job.node = forgive_replica();
        if (job.node == nullptr) give_up(job);
      }
    }
    std::erase_if(jobs_, [](const Job& job) { return job.node == nullptr; });
    std::ranges::sort(jobs_, [](const Job& a, const Job& b) {
      return a.node != b.node ? std::less{}(a.node, b.node) : a.index < b.index;
    });
  }

  void exchange() {
    std::list<Leg> legs;
    for (auto first = jobs_.begin(); first != jobs_.end();) {
      const auto last =
          std::find_if(first, jobs_.end(), [&](const Job& job) { return job.node != first->node; });
      if (!send(legs.emplace_back(std::span{first, last}, deadline_))) legs.pop_back();
      first = last;
    }
    has_asked_for_digest_ |= !legs.empty();
    for (; !legs.empty(); legs.pop_front()) {
      receive(legs.front());
    }
  }

  bool send(Leg& leg) {
    if (const std::optional<RedisError> error = leg.lease.begin()) {
      failed_.push_back(&leg.lease.node());
      for (Job& job : leg.jobs) {
        replies_[job.index].error = error;
        job.is_done = job.is_asking;
      }
      return false;
    }
    Commands& commands = leg.lease.commands();
    leg.loads_script = digest_.empty() && !has_asked_for_digest_;
    if (leg.loads_script) {
      commands.add({"SCRIPT", "LOAD", script_.source()});
      // The others wait a round for the digest, rather than each carry the source.
      leg.jobs = leg.jobs.first(1);
    }
    // EVAL leaves the script in the server's cache for the calls behind it.
    bool needs_source = leads_with_source_;
    for (const Job& job : leg.jobs) {
      if (job.is_asking) commands.add({"ASKING"});
      if (std::exchange(needs_source, false) || digest_.empty()) {
        commands.add_script("EVAL", script_.source(), calls_[job.index]);
      } else {
        commands.add_script("EVALSHA", digest_, calls_[job.index]);
      }
    }
    leg.lease.send();
    return true;
  }

  void receive(Leg& leg) {
    if (leg.loads_script) {
      const Reply reply = leg.lease.receive();
      if (reply && reply->type == REDIS_REPLY_STRING) {
        digest_ = text_of(*reply);
        script_.set_digest(digest_);
      }
    }
    for (Job& job : leg.jobs) {
      if (std::exchange(job.is_asking, false)) leg.lease.receive();
      const Reply reply = leg.lease.receive();
      job.is_done = true;
      if (!reply) {
        replies_[job.index].error = leg.lease.failure();
      } else if (reply->type == REDIS_REPLY_ERROR) {
        job.is_done = !prepare_retry(job, text_of(*reply));
      } else {
        replies_[job.index] = result_of(*reply, *job.node);
      }
    }
  }

  static ScriptReply result_of(const redisReply& reply, const Node& node) {
    if (reply.type == REDIS_REPLY_STRING) return {std::string{text_of(reply)}};
    return {{}, node.error(RedisError::Kind::no_reply, "the reply is not a string")};
  }

  /// Records the server's error. True if the script did not run, and another round may help.
  bool prepare_retry(Job& job, std::string_view error) {
    Node& node = *job.node;
    const ScriptCall& call = calls_[job.index];
    std::optional<RedisError>& recorded = replies_[job.index].error;
    const std::optional<Redirect> redirect = parse_redirect(error, node.endpoint.address);
    Node* const target = redirect ? &router_.node_at(redirect->address) : nullptr;
    // Sent back to a server that has failed, the call keeps that failure as its cause.
    if (target != nullptr && has_failed(*target) && recorded) return false;
    recorded = node.error(RedisError::Kind::refused,
                          safe_error_text(error, node.endpoint.password, call.keys));

    if (target != nullptr) {
      job.node = target;
      job.is_asking = !redirect->is_lasting;
      if (redirect->is_lasting && router_.set_owner(key_of(call), *target)) new_owner_ = target;
    } else if (error.starts_with("NOSCRIPT")) {
      leads_with_source_ = true;
    } else if (error.starts_with("TRYAGAIN")) {
      must_wait_ = true;
    } else if (error.starts_with("READONLY") || error.find(": -READONLY ") != error.npos) {
      // A replica stops a script at its first write. Before Redis 7 it says so in the second way.
      leave_replica(node);
    } else {
      return false;
    }
    return true;
  }

  void leave_replica(Node& node) {
    if (has_failed(node)) return;
    node.pool.close_all();
    failed_.push_back(&node);
    if (!has_met_replica_) second_chance_ = &node;
    has_met_replica_ = true;
  }

  /// After a failover the same address may lead to the new primary, so it gets one more try.
  Node* forgive_replica() {
    std::erase(failed_, second_chance_);
    return std::exchange(second_chance_, nullptr);
  }

  /// A slot is moving, with a call's keys on both sides. All start again from the slot's owner.
  void wait_for_migration() {
    std::this_thread::sleep_until(std::min<Time>(now() + std::chrono::milliseconds{5}, deadline_));
    for (Job& job : jobs_) {
      job.is_asking = false;
    }
  }

  void give_up(const Job& job) {
    std::optional<RedisError>& error = replies_[job.index].error;
    if (!error) error = {RedisError::Kind::unreachable, "not sent, as the call before it failed"};
  }

  [[nodiscard]] bool has_failed(const Node& node) const {
    return std::ranges::find(failed_, &node) != failed_.end();
  }

  Router& router_;
  const RedisScript& script_;
  std::span<const ScriptCall> calls_;
  std::span<ScriptReply> replies_;
  Time deadline_;
  std::string digest_;
  bool leads_with_source_;
  bool has_asked_for_digest_ = false;
  bool must_wait_ = false;
  std::vector<Job> jobs_;
  /// The servers that this batch has given up on.
  std::vector<Node*> failed_;
  /// The first server that turned out to be a replica, until it is forgiven.
  Node* second_chance_ = nullptr;
  bool has_met_replica_ = false;
  Node* new_owner_ = nullptr;
};

}  // namespace sluice::detail::redis
