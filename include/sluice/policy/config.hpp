#pragma once

#include <sluice/base/needs_cpp20.hpp>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include <sluice/algorithm/any_algorithm.hpp>
#include <sluice/keyed/options.hpp>
#include <sluice/redis/redis_limiter_options.hpp>
#include <sluice/types/any_duration.hpp>
#include <sluice/types/units.hpp>

// What a policy says. The members have the names of the policy file's keys.
namespace sluice {

/// Attributes by name, each of which must fit one of its values. `*` stands for any text, and
/// `address` takes ranges. A missing attribute fits nothing, and an empty match fits all.
using PolicyMatch = std::map<std::string, std::vector<std::string>>;

/// The time at which an entry of a policy ends, with no reload; or none.
using Until = std::optional<std::chrono::sys_seconds>;

/// A match whose requests meet no limit.
struct PolicyExemption : PolicyMatch {
  PolicyExemption() = default;
  PolicyExemption(std::initializer_list<value_type> conditions) : PolicyMatch{conditions} {}
  PolicyExemption(PolicyMatch match, Until end = {}) : PolicyMatch{std::move(match)}, until{end} {}

  Until until{};
};

/// Which admitted requests stay charged once their outcome is known.
enum class Counted : std::uint8_t { all, failures, successes };

struct PolicyCost {
  PolicyMatch match{};
  Cost cost = 1;
};

/// For `in_flight`: as many requests as the service can take, as under `Adaptive`.
inline constexpr Cost auto_in_flight = std::numeric_limits<Cost>::min();

/// One limit. It has exactly one of `rate`, `in_flight` and `deny`.
struct PolicyLimit {
  /// Printable ASCII. A limit that keeps its name across a reload keeps its usage and counters.
  std::string name{};
  PolicyMatch match{};
  /// A request that surely fits this is left out. If it is empty, none is.
  PolicyMatch except{};
  /// The attributes that make the key. With none, all requests share one count. For a request that
  /// lacks one, its address stands in.
  std::vector<std::string> per{};

  /// A `Rate`, for the sliding window, or any built-in algorithm.
  std::optional<AnyAlgorithm> rate{};
  /// The most requests at once, in this process, or `auto_in_flight`.
  std::optional<Cost> in_flight{};
  /// Denies all that fits.
  bool deny = false;

  /// Counts and reports, but never denies.
  bool shadow = false;
  /// A number, or the name of an attribute that holds one. Without either, a rate takes the first
  /// of `PolicyConfig::costs` that fits, and `in_flight` takes 1.
  std::variant<std::monostate, Cost, std::string> cost{};
  Counted count = Counted::all;
  /// Over HTTP, the statuses that are failures. If it is empty, those of 400 and up.
  std::vector<int> failure_status{};
  /// A key that is over this limit is blocked for so long. Under a `count`, only requests whose
  /// outcome is known bring that about. Its further requests do not add to it.
  AnyDuration block_for{};

  /// By default that of the store's limiter. These three are as in `KeyedLimiterOptions`, and do
  /// not apply to Redis. For `in_flight`, `spread` denies.
  std::optional<std::size_t> max_keys{};
  WhenFull when_full = WhenFull::spread;
  AnyDuration keep_idle = std::chrono::minutes{1};
  /// These two are as in `RedisLimiterOptions`, and apply only to Redis.
  WhenUnavailable when_unavailable = WhenUnavailable::local;
  double local_share = 1;

  Until until{};
};

/// Another rate for some keys of one limit. They keep their usage, when it starts and when it ends.
struct PolicyOverride {
  std::string limit{};
  /// Only attributes of that limit's `per`, as they are in its keys.
  PolicyMatch match{};
  /// Of that limit's algorithm.
  std::optional<AnyAlgorithm> rate{};
  Until until{};
};

struct PolicyConfig {
  /// Where rates are counted: `memory`, `file:FOLDER`, or a Redis URL.
  std::string store = "memory";
  /// Required with Redis, where it starts the name of every key. Services with the same one share
  /// their counts.
  std::string prefix = detail::no_prefix;

  /// These three are as in `http::Options`.
  std::vector<std::string> trusted_proxies{};
  int ipv6_prefix = 64;
  std::string client_field = "X-Forwarded-For";

  /// A request that fits one of these meets no limit.
  std::vector<PolicyExemption> exempt{};
  /// The first that fits gives a request's cost. With none it is 1.
  std::vector<PolicyCost> costs{};
  std::vector<PolicyLimit> limits{};
  /// Of those for one limit, the first that fits counts.
  std::vector<PolicyOverride> overrides{};
};

}  // namespace sluice
