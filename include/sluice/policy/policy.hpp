#pragma once

#include <sluice/base/needs_cpp20.hpp>

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <numeric>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <sluice/base/refuse.hpp>
#include <sluice/policy/admission.hpp>
#include <sluice/policy/attributes.hpp>
#include <sluice/policy/config.hpp>
#include <sluice/policy/counters.hpp>
#include <sluice/policy/denied_key.hpp>
#include <sluice/policy/detail/given_attributes.hpp>
#include <sluice/policy/detail/limit_key.hpp>
#include <sluice/policy/detail/live_policy.hpp>
#include <sluice/policy/options.hpp>
#include <sluice/types/decision.hpp>

namespace sluice {

/// All the limits of a service. Every limit that a request fits applies, and is charged only if all
/// have room. Any thread may make any call.
class Policy {
 public:
  /// Refuses a bad policy with `std::invalid_argument`. A store in files can also throw what
  /// `MappedLimiter` does, here and in the calls below. It does not connect to Redis.
  explicit Policy(PolicyConfig config, const PolicyOptions& options = {})
      : live_{std::make_unique<detail::LivePolicy>(std::move(config), options)} {}

  Policy(const Policy&) = delete;  // use a reference or a std::unique_ptr
  Policy& operator=(const Policy&) = delete;
  /// It waits for the asynchronous checks, so no callback may destroy the policy.
  ~Policy() = default;

  /// As in `check({{"address", peer}, {"path", target}})`. It copies no text but the keys.
  Admission check(std::initializer_list<Attribute> request) {
    return live_->check(detail::ListedAttributes{request});
  }

  Admission check(const Attributes& request) {
    return live_->check(detail::GatheredAttributes{request});
  }

  /// `check`, without waiting for Redis. `done` runs exactly once, on a thread of the Redis client
  /// or inside this call, and must neither block nor throw. The request need not outlive the call.
  void check_async(const Attributes& request, std::function<void(Admission)> done) {
    live_->check_async(detail::GatheredAttributes{request}, std::move(done));
  }

  /// Replaces the policy while requests run. A limit that keeps its name keeps its usage and its
  /// counters. A bad policy is refused and changes nothing, and so is another store.
  void reload(PolicyConfig config) {
    live_->reload([&] { return std::move(config); });
  }

  /// The same with what `read` returns. If that throws, the counters show a failed reload.
  template <std::invocable Read>
  void reload(Read read) requires std::convertible_to<std::invoke_result_t<Read>, PolicyConfig> {
    live_->reload(std::ref(read));
  }

  /// The policy as it is now.
  [[nodiscard]] PolicyConfig config() const { return live_->version()->config; }

  [[nodiscard]] PolicyCounters counters() const {
    using detail::Tally;
    const auto version = live_->version();
    const auto requests = version->tally->totals();
    PolicyCounters result{requests[Tally::exempt], requests[Tally::admitted],
                          requests[Tally::denied]};
    for (const PolicyLimit& limit : version->config.limits) {
      const detail::CompiledLimit& compiled = (*version)[limit];
      const auto counts = compiled.tally->totals();
      result.limits.push_back(
          {limit.name,
           std::accumulate(counts.begin(), counts.end(), std::uint64_t{0}) -
               counts[Tally::block_started],
           counts[Tally::admitted], counts[Tally::denied], counts[Tally::shadow_denied],
           counts[Tally::table_full], counts[Tally::store_unavailable], compiled.key_count(),
           compiled.in_flight ? std::optional{compiled.in_flight->limit()} : std::nullopt,
           counts[Tally::block_started]});
    }
    live_->add_own_counters(result);
    return result;
  }

  /// What a limit would say to a cost of 1 on one key, which is given by the attributes of its
  /// `per`. It charges nothing. It refuses a name that no limit has.
  Decision peek(std::string_view limit, const Attributes& key) const {
    const Key found = find_key(limit, key);
    Decision decision = found.limit.peek(found.applied);
    decision.limit_index = static_cast<int>(&found.limit - found.version->limits.data());
    return decision;
  }

  /// Forgives one key of a rate, and ends its block. False if the limit is no rate, or Redis did
  /// not answer.
  bool reset(std::string_view limit, const Attributes& key) {
    const Key found = find_key(limit, key);
    const detail::CompiledLimit& tables = found.limit;
    return tables.table && tables.table->reset(found.applied.key) &&
           (!tables.strikes || tables.strikes->reset(found.applied.key));
  }

  /// Denies one key of a rate for so long, in every process that shares the store. It shortens no
  /// block. False if the limit is no rate, Redis did not answer, or a table is full of blocks.
  bool block(std::string_view limit, const Attributes& key, AnyDuration length) {
    const Key found = find_key(limit, key);
    if (length.get() <= Duration{}) detail::refuse("a block needs a length above 0");
    if (!found.limit.table || !found.limit.table->block(found.applied.key, length.get()))
      return false;
    found.limit.tally->add(detail::this_thread_group(), detail::Tally::block_started);
    return true;
  }

  /// Up to `count` keys that a limit has denied most in this process in the last five minutes, most
  /// first. Of a shadow limit, those that it would have denied. It asks the store for each wait.
  [[nodiscard]] std::vector<DeniedKey> most_denied(std::string_view limit,
                                                   std::size_t count) const {
    const auto version = live_->version();
    const PolicyLimit& named = find_limit(*version, limit);
    std::vector<DeniedKey> rows;
    for (auto& row : (*version)[named].denials->loudest(count, version->now())) {
      Attributes attributes = detail::attributes_of_key(row.text, named.per);
      attributes.known_key_ = {named.per, row.key};
      const Duration wait =
          (*version)[named].peek(find_key(version, named, attributes).applied).retry_after;
      rows.push_back({std::move(attributes), row.denied, wait, std::move(row.key)});
    }
    return rows;
  }

 private:
  friend detail::PolicyAccess;

  struct Key {
    std::shared_ptr<const detail::CompiledPolicy> version;
    const detail::CompiledLimit& limit;
    AppliedLimit applied;
  };

  static const PolicyLimit& find_limit(const detail::CompiledPolicy& version,
                                       std::string_view name) {
    const auto limit = std::ranges::find(version.config.limits, name, &PolicyLimit::name);
    if (limit == version.config.limits.end()) {
      detail::refuse(std::string{"the policy has no limit \""}.append(name).append("\""));
    }
    return *limit;
  }

  [[nodiscard]] Key find_key(std::string_view name, const Attributes& key) const {
    const auto version = live_->version();
    return find_key(version, find_limit(*version, name), key);
  }

  /// A misspelt attribute would name the key of the requests that lack it, so it must be given.
  static Key find_key(const std::shared_ptr<const detail::CompiledPolicy>& version,
                      const PolicyLimit& limit, const Attributes& key) {
    for (const std::string& attribute : limit.per) {
      if (key.find(attribute)) continue;
      detail::refuse("a key of \"" + limit.name + "\" needs the attribute " + attribute +
                     "; for a request that lacks it, give an empty text and the address");
    }
    detail::MatchScratch scratch;
    version->read(detail::GatheredAttributes{key}, scratch.request);
    Key found{version, (*version)[limit], {.limit = &limit}};
    version->find_key(found.applied, scratch);
    if (key.known_key_ && key.known_key_->per == limit.per)
      found.applied.key = key.known_key_->text;
    return found;
  }

  std::unique_ptr<detail::LivePolicy> live_;
};

namespace detail {

/// For sluice's own adapters, which read from a request only what the policy asks for.
struct PolicyAccess {
  static LivePolicy& live(Policy& policy) noexcept { return *policy.live_; }

  /// Each limit tells by its own `failure_status` what the status means.
  static void settle(Admission& admission, int status) {
    if (status == 503 || status == 504) admission.mark_overloaded();
    for (Check::OpenCharge& charge : std::exchange(admission.check_.charges, {})) {
      const PolicyLimit& limit = *charge.applied->limit;
      const std::vector<int>& failures = limit.failure_status;
      const bool has_failed =
          failures.empty() ? status >= 400 : std::ranges::find(failures, status) != failures.end();
      admission.check_.settle(charge, has_failed == (limit.count == Counted::failures));
    }
  }

  /// Where the outcome cannot be known, every limit keeps its charge.
  static void keep_charges(Admission& admission) noexcept { admission.check_.charges.clear(); }
};

}  // namespace detail
}  // namespace sluice
