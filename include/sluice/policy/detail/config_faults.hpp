#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include <sluice/base/saturate.hpp>
#include <sluice/concurrency/adaptive.hpp>
#include <sluice/http/detail/address.hpp>
#include <sluice/http/detail/peer.hpp>
#include <sluice/mapped/detail/bounds.hpp>
#include <sluice/policy/config.hpp>
#include <sluice/policy/detail/config_bounds.hpp>
#include <sluice/policy/detail/match_overlap.hpp>
#include <sluice/policy/detail/match_slips.hpp>
#include <sluice/policy/detail/spelling.hpp>
#include <sluice/types/rate.hpp>
#include <sluice/types/units.hpp>

// Finds what is wrong with a policy, and above all what would make a limit do nothing. It says
// where by the policy file's keys, so that the file's reader can add the line.
namespace sluice::detail {

enum class StoreKind : std::uint8_t { memory, file, redis };

inline constexpr std::string_view file_store_scheme = "file:";

inline std::optional<StoreKind> kind_of_store(std::string_view store) noexcept {
  if (store == "memory") return StoreKind::memory;
  if (store.starts_with(file_store_scheme)) {
    return store == file_store_scheme ? std::nullopt : std::optional{StoreKind::file};
  }
  const bool is_url =
      store.starts_with("redis") || store.starts_with("valkey") || store.starts_with("unix");
  return is_url && store.find("://") != std::string_view::npos ? std::optional{StoreKind::redis}
                                                               : std::nullopt;
}

struct ConfigFault {
  /// `limit`, `override`, `cost` or `exempt`, with its place among those; or empty for the top of
  /// the file.
  std::string_view table;
  std::size_t index = 0;
  /// Such as `rate`, or `match.path`. It is empty if the table as a whole is at fault.
  std::string key;
  /// Which of the key's values, if it has a list.
  std::optional<std::size_t> item;
  /// What is wrong, and what to write.
  std::string cause;
};

class ConfigChecker {
 public:
  [[nodiscard]] static std::optional<ConfigFault> first_fault(const PolicyConfig& config) {
    ConfigChecker checker{config};
    checker.check_top();
    checker.check_each("exempt", config.exempt, &ConfigChecker::check_exemption);
    checker.check_each("cost", config.costs, &ConfigChecker::check_cost);
    checker.check_each("limit", config.limits, &ConfigChecker::check_limit);
    checker.check_each("override", config.overrides, &ConfigChecker::check_override);
    return std::move(checker.fault_);
  }

  /// The fault with its place, for a policy that has no file.
  [[nodiscard]] static std::string describe(const PolicyConfig& config, const ConfigFault& fault) {
    if (fault.table.empty()) return shortened(fault.cause);
    const bool has_name = fault.table == "limit" && fault.key != "name";
    const std::string which =
        has_name ? in_quotes(config.limits[fault.index].name) : std::to_string(fault.index + 1);
    return std::string{fault.table} + " " + which + ": " + shortened(fault.cause);
  }

 private:
  /// Short enough for a file's name when every byte is percent-encoded.
  static constexpr std::size_t longest_name = 64;

  explicit ConfigChecker(const PolicyConfig& config) noexcept : config_{config} {}

  void require(bool holds, std::string_view key, std::string_view cause) {
    if (!holds && !fault_) fault_ = {table_, index_, std::string{key}, item_, std::string{cause}};
  }

  void require_no(const Slip& slip, std::string_view key) {
    if (slip) require(false, key, *slip);
  }

  template <class Tables, class Check>
  void check_each(std::string_view table, const Tables& tables, Check check) {
    table_ = table;
    for (index_ = 0; index_ < tables.size() && !fault_; ++index_) {
      (this->*check)(tables[index_]);
    }
  }

  template <class Item, class Check>
  void check_items(const std::vector<Item>& items, Check check) {
    for (std::size_t item = 0; item < items.size() && !fault_; ++item) {
      item_ = item;
      check(items[item]);
    }
    item_.reset();
  }

  /// The store is not quoted, since a URL may hold a password.
  void check_top() {
    require(config_.store.size() <= longest_value, "store", value_too_long);
    require(config_.prefix.size() <= longest_value, "prefix", value_too_long);
    require(config_.client_field.size() <= longest_value, "client_field", value_too_long);
    require(kind_of_store(config_.store).has_value(), "store",
            R"(the store is unknown: write "memory", "file:FOLDER" or "redis://HOST")");
    const bool has_prefix = config_.prefix != no_prefix;
    require(has_prefix || kind_of_store(config_.store) != StoreKind::redis, "store",
            R"(a policy in Redis needs a prefix of its own: write one such as prefix = "shop". To )"
            R"(keep the counts of a release before 2.0 that had none, write prefix = "sluice")");
    require(!has_prefix || config_.prefix.find_first_of("{}") == std::string::npos, "prefix",
            "the prefix holds a brace, which would pick the cluster slot: remove it");
    check_items(config_.trusted_proxies, [&](const std::string& proxy) {
      if (proxy != Peer::unix_socket) require_no(range_slip(proxy), "trusted_proxies");
    });
    require(config_.ipv6_prefix >= 1 && config_.ipv6_prefix <= Address::bits, "ipv6_prefix",
            "ipv6_prefix is out of range: write 1 to 128");
    require(could_name_header(config_.client_field), "client_field",
            R"(client_field is not the name of a field: write one such as "X-Real-IP")");
  }

  void check_attribute(std::string_view key, const std::string& name) {
    if (!attributes_.insert(name).second) return;
    require_no(attribute_slip(name), key);
    require(attributes_.size() <= most_attributes, key,
            "the policy names over 1000 attributes: write one attribute with a list of values");
  }

  void check_match(const PolicyMatch& match, const std::string& key_prefix) {
    for (const auto& [attribute, values] : match) {
      if (fault_) return;
      const std::string key = key_prefix + attribute;
      check_attribute(key, attribute);
      if (values.empty()) {
        require(false, key,
                "nothing fits an empty list: give " + attribute + " a value, or leave it out");
      }
      check_items(values, [&, &name = attribute](const std::string& value) {
        require_no(value_slip(name, value), key);
      });
    }
    if (fault_ || match.size() < 2) return;
    if (const std::optional<std::string> header = overlap_.parted_by(match, match)) {
      require(false, key_prefix + *header,
              *header + " is given twice, so nothing fits: write it once, with a list of values");
    }
  }

  void check_exemption(const PolicyMatch& match) {
    require(!match.empty(), "",
            R"(this would exempt every request: write what it is for, such as path = "/health")");
    check_match(match, "");
  }

  void check_cost(const PolicyCost& cost) {
    check_match(cost.match, "match.");
    require(cost.cost >= 0, "cost", "the cost is negative: write 0 or more");
    require(index_ == 0 || !config_.costs[index_ - 1].match.empty(), "",
            "the cost before this one fits all, so this one never applies: put it first");
    for (std::size_t before = 0; before < index_ && !fault_ && !overlap_.is_spent(); ++before) {
      const PolicyCost& earlier = config_.costs[before];
      if (!overlap_.covers(earlier.match, cost.match)) continue;
      if (earlier.cost == cost.cost) return;
      require(false, "",
              "cost " + std::to_string(before + 1) +
                  " fits all that this one does, so this one never applies: put it first");
    }
  }

  void check_except(const PolicyLimit& limit) {
    check_match(limit.except, "except.");
    if (fault_ || limit.except.empty()) return;
    require(!overlap_.covers(limit.except, limit.match), "except",
            "except leaves out all that the limit fits: write a narrower one, or remove the limit");
    if (const std::optional<std::string> name = overlap_.parted_by(limit.match, limit.except)) {
      require(false, "except." + *name,
              "except leaves out nothing, since no " + *name +
                  " fits both it and match: write a part of what match fits, or remove except");
    }
  }

  void check_failure_status(const PolicyLimit& limit) {
    check_items(limit.failure_status, [&](int status) {
      require(status >= 100 && status <= 599, "failure_status",
              "failure_status is out of range: write 100 to 599");
    });
    require(limit.failure_status.size() <= 500, "failure_status",
            "failure_status has more statuses than there are: write each once");
    require(limit.failure_status.empty() || limit.count != Counted::all, "failure_status",
            R"(failure_status does nothing while all requests count: write count = "failures")");
  }

  void check_limit(const PolicyLimit& limit) {
    require(index_ < most_limits, "name",
            "the policy has over 10000 limits: write one limit with per, or with a list of values");
    require(std::ranges::all_of(limit.name, [](unsigned char byte) { return byte < 0x80; }), "name",
            "the name has a character outside ASCII: write it in plain letters, with no accents");
    require(
        !limit.name.empty() && limit.name.size() <= longest_name && is_printable_ascii(limit.name),
        "name", R"(a limit needs a name of 1 to 64 ASCII characters: write name = "login")");
    require(limits_.emplace(limit.name, &limit).second, "name",
            "two limits are named " + in_quotes(limit.name) + ": give this one another name");
    check_match(limit.match, "match.");
    check_except(limit);
    require(limit.per.size() <= most_attributes_in_key, "per",
            "per has over 64 attributes: write their names, and their values in match");
    check_items(limit.per, [&](const std::string& name) { check_attribute("per", name); });
    require(limit.rate || limit.in_flight || limit.deny, "",
            R"(it limits nothing: write rate = "100/min", in_flight = 20 or deny = true)");
    require(!(limit.rate && limit.in_flight), "in_flight",
            "one limit cannot have both rate and in_flight: write a limit for each");
    require(!limit.deny || !(limit.rate || limit.in_flight), "deny",
            "deny = true admits nothing, whatever the rate or in_flight: remove one of them");
    require(!limit.deny || limit.per.empty(), "per", "deny = true counts no keys: remove per");
    const bool is_auto = limit.in_flight == auto_in_flight;
    require(
        !is_auto || limit.per.empty(), "per",
        R"(in_flight = "auto" is one limit for the whole service: remove per, or write a number)");
    require(is_auto || (limit.in_flight.value_or(1) >= 1 &&
                        limit.in_flight.value_or(1) <= Rate::max_limit),
            "in_flight", "in_flight is out of range: write 1 or more, or deny = true");
    require(limit.rate || limit.count == Counted::all, "count", "count needs a rate: remove it");
    require(limit.rate || limit.block_for == AnyDuration{}, "block_for",
            "block_for needs a rate: remove it");
    require(limit.block_for.get() >= Duration{}, "block_for",
            R"(block_for is negative: write a length such as "15min")");
    check_failure_status(limit);
    check_own_cost(limit);
    check_table(limit);
    if (limit.rate) check_room_in_store(limit, *limit.rate);
  }

  void check_override(const PolicyOverride& entry) {
    const auto named = limits_.find(entry.limit);
    require(named != limits_.end(), "limit",
            "no limit is named " + in_quotes(entry.limit) + ": write the name of a [[limit]]");
    if (fault_) return;
    const PolicyLimit& limit = *named->second;
    require(limit.rate.has_value(), "limit",
            "that limit has no rate to override: write a limit with match and except");
    require(entry.rate.has_value(), "",
            R"(this override has no rate: write one such as rate = "1000/min")");
    require(!entry.match.empty(), "",
            "this override would fit every key: write a match, or change the limit's rate");
    check_match(entry.match, "match.");
    for (const auto& [attribute, values] : entry.match) {
      const auto is_it = [&, &name = attribute](const std::string& each) {
        return is_same_attribute(each, name);
      };
      require(
          std::ranges::any_of(limit.per, is_it), "match." + attribute,
          attribute + " is not in the per of " + in_quotes(limit.name) +
              ", so it picks no keys: match on what is, or write another [[limit]] and an except");
    }
    if (fault_) return;
    require(entry.rate->name() == limit.rate->name(), "rate",
            "an override keeps its limit's algorithm: write a " + std::string{limit.rate->name()});
    if (const Cost* cost = std::get_if<Cost>(&limit.cost)) {
      require(*cost <= entry.rate->capacity(), "rate",
              "the limit's cost would never fit: write a higher rate");
    }
    check_room_in_store(limit, *entry.rate);
  }

  void check_own_cost(const PolicyLimit& limit) {
    require(!limit.deny || limit.cost.index() == 0, "cost",
            "deny = true charges nothing: remove cost");
    if (const auto* attribute = std::get_if<std::string>(&limit.cost)) {
      check_attribute("cost", *attribute);
      require(attribute->find_first_not_of("0123456789") != std::string::npos, "cost",
              "a cost in quotes names an attribute: write a number without them");
      require(!is_built_in_attribute(*attribute), "cost",
              *attribute + " holds no number: write a [[cost]] with a match on it");
    } else if (const Cost* cost = std::get_if<Cost>(&limit.cost)) {
      const Cost capacity = limit.rate                          ? limit.rate->capacity()
                            : limit.in_flight == auto_in_flight ? Adaptive{}.max
                                                                : limit.in_flight.value_or(1);
      require(*cost >= 1 && *cost <= capacity, "cost",
              "at this cost the limit would admit all or nothing: write 1 to " +
                  std::to_string(capacity));
    }
  }

  void check_table(const PolicyLimit& limit) {
    require(limit.max_keys.value_or(1) >= 1, "max_keys",
            "max_keys is out of range: write 1 or more");
    require(!limit.deny || !limit.max_keys, "max_keys",
            "deny = true counts no keys: remove max_keys");
    require(
        limit.rate || limit.max_keys || limit.when_full == WhenFull::spread ||
            limit.when_full == WhenFull::deny,
        "when_full",
        "without a rate or max_keys no table is ever full: write max_keys, or remove when_full");
    require(limit.keep_idle.get() >= Duration{} && limit.keep_idle.get() <= Rate::max_window,
            "keep_idle", R"(keep_idle is out of range: write a length such as "5min")");
    require(limit.local_share > 0 && limit.local_share <= 1, "local_share",
            "local_share is out of range: write a part above 0 and up to 1, such as 0.25");
    require(limit.local_share == 1 || limit.when_unavailable == WhenUnavailable::local,
            "local_share", R"(local_share does nothing here: write when_unavailable = "local")");
  }

  void check_room_in_store(const PolicyLimit& limit, const AnyAlgorithm& rule) {
    const std::optional<StoreKind> store = kind_of_store(config_.store);
    if (store == StoreKind::file) {
      require(rule.name() != "sliding_log" || rule.capacity() <= largest_mapped_log, "rate",
              "a file holds a sliding_log of at most 1000: write a lower rate, or "
              R"(algorithm = "sliding_window")");
      require(to_cost(limit.max_keys.value_or(1)) <= most_mapped_keys, "max_keys",
              "a file cannot hold so many keys: write at most 100000000");
    } else if (store == StoreKind::redis) {
      require(rule.window() % std::chrono::microseconds{1} == Duration{}, "rate",
              "Redis counts in microseconds: write a window that is a whole number of them");
    }
  }

  const PolicyConfig& config_;
  std::string_view table_;
  std::size_t index_ = 0;
  std::optional<std::size_t> item_;
  std::map<std::string_view, const PolicyLimit*> limits_;
  std::set<std::string_view> attributes_;
  MatchOverlap overlap_;
  std::optional<ConfigFault> fault_;
};

}  // namespace sluice::detail
