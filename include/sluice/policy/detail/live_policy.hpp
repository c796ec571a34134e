#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string_view>
#include <utility>
#include <vector>

#include <sluice/base/backoff.hpp>
#include <sluice/base/call_back.hpp>
#include <sluice/base/refuse.hpp>
#include <sluice/base/scope_exit.hpp>
#include <sluice/lock/mutex.hpp>
#include <sluice/policy/admission.hpp>
#include <sluice/policy/config.hpp>
#include <sluice/policy/detail/check.hpp>
#include <sluice/policy/detail/compiled_policy.hpp>
#include <sluice/policy/detail/config_faults.hpp>
#include <sluice/policy/detail/memory_store.hpp>
#include <sluice/policy/detail/store.hpp>
#include <sluice/policy/detail/tally.hpp>
#include <sluice/policy/options.hpp>

#if defined(__linux__)
#include <sluice/policy/detail/file_store.hpp>
#include <sluice/policy/detail/http_only.hpp>
#endif

namespace sluice::detail {

/// Runs checks on the present version of a policy, and replaces that version between checks.
///
/// Each group of threads has its own lock and its own count of references, so checks on different
/// cores write no memory in common. A reload takes all those locks.
class LivePolicy {
 public:
  LivePolicy(PolicyConfig config, const PolicyOptions& options)
      : now_{options.now}, store_{open_store(checked(config), options)} {
    install(std::make_shared<CompiledPolicy>(std::move(config), now_));
  }

  LivePolicy(const LivePolicy&) = delete;
  LivePolicy& operator=(const LivePolicy&) = delete;
  ~LivePolicy() { store_->wait_for_charges(); }

  Admission check(const AttributeSource& source) {
    Check check;
    if (!decide_locally(source, check)) store_->charge(check);
    return conclude(std::move(check));
  }

  /// It has read `source` when it returns.
  void check_async(const AttributeSource& source, std::function<void(Admission)> done) {
    if (!done) refuse("the callback is empty");
    Check check;
    if (decide_locally(source, check)) {
      return call_back(
          [callback = std::move(done), admission = conclude(std::move(check))]() mutable {
            callback(std::move(admission));
          });
    }
    store_->charge_async(std::move(check), [callback = std::move(done)](Check charged) {
      callback(conclude(std::move(charged)));
    });
  }

  void reload(const std::function<PolicyConfig()>& read) {
    bool has_worked = false;
    const ScopeExit count{[&] { ++(has_worked ? reloads_ : failed_reloads_); }};
    PolicyConfig config = read();
    const std::lock_guard guard{reloading_};
    const PolicyConfig& present = version_->config;
    if (checked(config).store != present.store || config.prefix != present.prefix) {
      refuse("a reload cannot change the store or its prefix: restart the program for that");
    }
    if (!http_only_.expired()) require_http_attributes(config);
    install(std::make_shared<CompiledPolicy>(std::move(config), now_));
    has_worked = true;
  }

  /// Those that are of no limit or request.
  void add_own_counters(PolicyCounters& counters) const {
    counters.reloads = reloads_;
    counters.failed_reloads = failed_reloads_;
    counters.loaded_at =
        std::chrono::sys_seconds{std::chrono::floor<std::chrono::seconds>(loaded_at_.load())};
    if (store_->is_remote()) counters.round_trips = store_->round_trips.times();
  }

  /// For a middleware that gives a request no attributes but its own. It refuses a policy that
  /// reads others, and so does `reload` for as long as the result is kept.
  [[nodiscard]] std::shared_ptr<void> allow_only_http_attributes() {
    const std::lock_guard guard{reloading_};
    require_http_attributes(version_->config);
    std::shared_ptr<void> token = http_only_.lock();
    if (!token) http_only_ = token = std::make_shared<char>();
    return token;
  }

  [[nodiscard]] std::shared_ptr<const CompiledPolicy> version() const {
    Group& group = groups_[this_thread_group()];
    const std::lock_guard guard{group.mutex};
    return group.version;
  }

 private:
  using Version = std::shared_ptr<const CompiledPolicy>;

  struct alignas(cache_line) Group {
    Mutex mutex;
    Version version;
    MatchScratch scratch;
  };

  /// A reference to a version with a count of its own, on a cache line of its own.
  struct alignas(cache_line) GroupReference {
    Version version;
  };

  static const PolicyConfig& checked(const PolicyConfig& config) {
    if (const auto fault = ConfigChecker::first_fault(config)) {
      refuse(ConfigChecker::describe(config, *fault));
    }
    return config;
  }

  static std::unique_ptr<PolicyStore> open_store(const PolicyConfig& config,
                                                 const PolicyOptions& options) {
    if (kind_of_store(config.store) == StoreKind::redis) {
      if (options.redis) return options.redis(config, options.now);
      refuse("this program's policy cannot be in Redis: give it {.redis = sluice::redis_store()}");
    }
    if (kind_of_store(config.store) == StoreKind::file) {
#if defined(__linux__)
      return std::make_unique<FilePolicyStore>(config.store.substr(file_store_scheme.size()),
                                               options.now);
#else
      refuse("a policy's store can be a file only on Linux");
#endif
    }
    return std::make_unique<MemoryPolicyStore>(options.now);
  }

  /// False if a remote store has yet to decide, which must not happen under the group's lock.
  bool decide_locally(const AttributeSource& source, Check& check) {
    Group& group = groups_[this_thread_group()];
    const std::lock_guard guard{group.mutex};
    check.policy = group.version;
    check.is_exempt = !check.policy->match(source, group.scratch, check.limits);
    const bool has_rate = !std::ranges::all_of(check.limits, Check::is_ban_or_in_flight);
    if (has_rate && store_->is_remote()) return false;
    has_rate ? store_->charge(check) : check.decide_bans_and_slots();
    return true;
  }

  static Admission conclude(Check&& check) noexcept {
    check.conclude();
    return Admission{std::move(check)};
  }

  /// For each limit of `next`, the present one of its name, or null.
  [[nodiscard]] std::vector<const PolicyLimit*> namesakes_of(const CompiledPolicy& next) const {
    std::map<std::string_view, const PolicyLimit*> by_name;
    for (std::size_t index = 0; version_ && index < version_->limits.size(); ++index) {
      by_name.emplace(version_->config.limits[index].name, &version_->config.limits[index]);
    }
    std::vector<const PolicyLimit*> namesakes;
    for (const PolicyLimit& limit : next.config.limits) {
      namesakes.push_back(by_name[limit.name]);
    }
    return namesakes;
  }

  static bool has_same_keys(const PolicyLimit& one, const PolicyLimit& other) {
    return std::ranges::equal(one.per, other.per, [](const std::string& a, const std::string& b) {
      return is_same_attribute(a, b);
    });
  }

  void open_limit(const PolicyLimit& limit, CompiledLimit& compiled, const PolicyLimit* namesake) {
    const CompiledLimit former = namesake != nullptr ? (*version_)[*namesake] : CompiledLimit{};
    compiled.tally = former.tally ? former.tally : std::make_shared<Tally>();
    const bool counts_on = namesake != nullptr && has_same_keys(limit, *namesake);
    compiled.denials =
        counts_on ? former.denials : std::make_shared<DenialBoard>(!limit.per.empty());
    if (limit.in_flight) {
      compiled.in_flight = former.in_flight && counts_on
                               ? former.in_flight
                               : std::make_shared<InFlightLimit>(limit, now_);
    }
    if (!limit.rate) return;
    const auto open = [&](TableRole role, const std::shared_ptr<RateTable>& table) {
      if (!counts_on || !table) return store_->open(limit, role, nullptr);
      const FormerRate rate{*namesake, table};
      return store_->open(limit, role, &rate);
    };
    compiled.table = open(TableRole::usage, former.table);
    if (limit.block_for.get() > Duration{})
      compiled.strikes = open(TableRole::strikes, former.strikes);
  }

  void open_limits(CompiledPolicy& next, const std::vector<const PolicyLimit*>& namesakes) {
    std::size_t opened = 0;
    const ScopeExit end{[&] {
      if (opened != namesakes.size()) next.limits.clear();
      store_->end_opening(opened != namesakes.size());
    }};
    for (; opened < namesakes.size(); ++opened) {
      open_limit(next.config.limits[opened], next.limits[opened], namesakes[opened]);
    }
  }

  void carry_over(const PolicyLimit& limit, const CompiledLimit& compiled,
                  const PolicyLimit& namesake) {
    if (limit.in_flight) compiled.in_flight->reconfigure(*limit.in_flight);
    if (!has_same_keys(limit, namesake)) return;
    for (const auto table : {&CompiledLimit::table, &CompiledLimit::strikes}) {
      const std::shared_ptr<RateTable>& former = (*version_)[namesake].*table;
      if (compiled.*table && former)
        store_->carry_over(limit, *(compiled.*table), {namesake, former});
    }
  }

  /// All that a bad policy can make fail comes before the first change.
  void install(const std::shared_ptr<CompiledPolicy>& next) {
    const std::vector<const PolicyLimit*> namesakes = namesakes_of(*next);
    next->tally = version_ ? version_->tally : std::make_shared<Tally>();
    open_limits(*next, namesakes);
    std::array<Version, thread_group_count> references;
    for (Version& reference : references) {
      reference = {std::make_shared<GroupReference>(GroupReference{next}), next.get()};
    }
    const Duration time = next->now();
    retire_present_version();

    std::array<std::unique_lock<Mutex>, thread_group_count> guards;
    for (std::size_t index = 0; index < thread_group_count; ++index) {
      guards[index] = std::unique_lock{groups_[index].mutex};
    }
    for (std::size_t index = 0; index < namesakes.size(); ++index) {
      if (namesakes[index] == nullptr) continue;
      carry_over(next->config.limits[index], next->limits[index], *namesakes[index]);
    }
    for (std::size_t index = 0; index < thread_group_count; ++index) {
      groups_[index].version.swap(references[index]);
    }
    version_ = next;
    loaded_at_ = time;
  }

  /// A `RedisLimiter` must not be destroyed on its client's thread, where a check may end. So its
  /// version is kept until a later reload finds that nobody else has it.
  void retire_present_version() {
    if (!store_->is_remote() || !version_) return;
    std::erase_if(retired_, [](const Version& each) { return each.use_count() == 1; });
    retired_.push_back(version_);
  }

  TimeFunction now_;
  std::unique_ptr<PolicyStore> store_;
  mutable std::array<Group, thread_group_count> groups_;
  std::atomic<std::uint64_t> reloads_{0};
  std::atomic<std::uint64_t> failed_reloads_{0};
  std::atomic<Duration> loaded_at_{};
  /// It guards those after it.
  std::mutex reloading_;
  std::weak_ptr<void> http_only_;
  Version version_;
  std::vector<Version> retired_;
};

}  // namespace sluice::detail
