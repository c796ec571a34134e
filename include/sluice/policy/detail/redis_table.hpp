#pragma once

#include <algorithm>
#include <atomic>
#include <charconv>
#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <sluice/algorithm/any_algorithm.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/clock/detail/runtime_clock.hpp>
#include <sluice/core/permit.hpp>
#include <sluice/policy/config.hpp>
#include <sluice/policy/detail/limit_key.hpp>
#include <sluice/policy/detail/rate_table.hpp>
#include <sluice/redis/redis_client.hpp>
#include <sluice/redis/redis_limiter.hpp>
#include <sluice/types/decision.hpp>

namespace sluice::detail {

/// Before 2.0 a header's value stood in its key's name. The script moves such a key to its digest,
/// for which it has to be sent the value. That ends for good once no such key can count any more,
/// so Redis keeps the time of the first call that digested.
class PlainNames {
 public:
  PlainNames(const std::string& prefix, const PolicyLimit& limit, TimeFunction now)
      : key_{prefix + ":digested-since"},
        life_{longest_life(limit)},
        clock_{std::move(now), true} {}

  static const RedisScript& script() {
    static const auto* const shared = new RedisScript{
        "redis.call('SET', KEYS[1], ARGV[1], 'NX') return redis.call('GET', KEYS[1])"};
    return *shared;
  }

  [[nodiscard]] bool needs_asking() const noexcept { return until_.load() == never; }
  [[nodiscard]] bool may_count() const { return read_clock(clock_) < until_.load(); }

  [[nodiscard]] ScriptCall question() const {
    return {{key_}, {std::to_string(read_clock(clock_).count())}};
  }

  void learn(const ScriptReply& reply) {
    if (reply.error) return;
    Duration::rep since = read_clock(clock_).count();
    std::from_chars(reply.bytes.data(), reply.bytes.data() + reply.bytes.size(), since);
    until_ = std::min(saturating_add(Duration{since}, life_), never - Duration{1});
  }

 private:
  /// A weighted window counts for two, and a bucket until it is full. An hour is for the deploy.
  static Duration longest_life(const PolicyLimit& limit) {
    const Cost windows = 2 + limit.rate->capacity() / limit.rate->rate().limit();
    const Duration usage =
        windows > never / limit.rate->window() ? never : windows * limit.rate->window();
    return saturating_add(std::max(usage, limit.block_for.get()), std::chrono::hours{1});
  }

  std::string key_;
  Duration life_;
  RuntimeClock clock_;
  std::atomic<Duration> until_{never};
};

/// The keys of one of a policy's rates in Redis.
class RedisTable final : public RateTable {
  struct Limiter : RedisLimiter<AnyAlgorithm> {
    using RedisLimiter::open_permit;
    using RedisLimiter::RedisLimiter;
    using RedisLimiter::store_;
  };

 public:
  using Store = RedisStore<AnyAlgorithm, RedisClient>;

  RedisTable(const RedisClient& client, const PolicyLimit& limit, TableRole role,
             const RedisLimiterOptions<AnyAlgorithm>& options)
      : client_{client}, limiter_{client, *limit.rate, options} {
    style().scope = scope_of(limit);
    if (role == TableRole::strikes) limiter_.store_.ignore_other_rules();
    style().is_secret = std::ranges::any_of(
        limit.per, [](const std::string& name) { return name.starts_with(header_prefix); });
    if (!style().is_secret || role != TableRole::usage) return;
    plain_names_.emplace(options.prefix, limit, options.now);
  }

  Decision peek(std::string_view key, Cost cost, const AnyAlgorithm* own_rate) override {
    return with_rate(own_rate,
                     [&](const auto&... rate) { return ready().peek(key, cost, rate...); });
  }
  bool reset(std::string_view key) override { return ready().reset(key); }
  bool block(std::string_view key, Duration length) override {
    return ready().block_for(key, length);
  }
  std::optional<std::size_t> size() override { return std::nullopt; }

  void charge(std::string_view key, Cost cost, const AnyAlgorithm* own_rate) override {
    store().run_async(Charge<Cost>{{}, cost, Store::usage_ceiling}, own_rate, key, [](Change) {});
  }

  void reconfigure(const AnyAlgorithm& rule) { limiter_.reconfigure(rule); }

  [[nodiscard]] bool hides_keys() noexcept { return style().is_secret; }

  /// Null unless it has yet to ask Redis about them.
  [[nodiscard]] PlainNames* unasked_names() noexcept {
    return plain_names_ && plain_names_->needs_asking() ? &*plain_names_ : nullptr;
  }

  [[nodiscard]] Store& store() {
    if (plain_names_) {
      const bool may_count = plain_names_->may_count();
      if (style().has_plain_name != may_count) style().has_plain_name = may_count;
    }
    return limiter_.store_;
  }

  [[nodiscard]] Permit<> permit_for(const AppliedLimit& applied, const Reserved<1>& reserved) {
    auto permit = limiter_.open_permit(applied.cost, applied.own_rate, applied.key);
    permit->hold(reserved.receipt);
    return {reserved.decision, std::move(permit)};
  }

 private:
  [[nodiscard]] KeyStyle& style() noexcept { return limiter_.store_.script().style(); }

  /// For a call that may wait.
  Limiter& ready() {
    if (PlainNames* names = unasked_names()) {
      names->learn(client_.run(PlainNames::script(), names->question()));
    }
    static_cast<void>(store());
    return limiter_;
  }

  RedisClient client_;
  std::optional<PlainNames> plain_names_;
  Limiter limiter_;
};

}  // namespace sluice::detail
