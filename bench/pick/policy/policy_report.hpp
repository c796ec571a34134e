#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "pick/compare/figures.hpp"
#include "pick/traffic/traffic.hpp"

namespace sluice::pick {

/// A key of a limit or, where the limit has no `per`, a key of the log.
struct HurtClient {
  std::string key;  ///< the log's own bytes, which every output must escape
  std::int64_t denied = 0;

  /// As printable text.
  [[nodiscard]] std::string name() const;
};

/// What one limit of a policy did.
struct LimitReport {
  std::string name;
  std::string rule;  ///< such as "5/min per address", as printable text
  bool is_shadow = false;
  bool is_replayed = true;  ///< false if no log like this one can show what it would do
  std::int64_t matched = 0;
  std::int64_t denied = 0;  ///< those that it had no room for, as a shadow limit too
  std::int64_t table_full = 0;
  std::int64_t invalid_costs = 0;
  std::int64_t clients_denied = 0;
  std::vector<HurtClient> most_denied{};          ///< the most denials first, then by key
  std::vector<std::string> missing_attributes{};  ///< it needs them, and the log lacks them
  std::vector<std::string> notes{};               ///< sentences of printable text
};

/// What a policy did to the traffic. The table, the JSON and the page all show this.
struct PolicyReport {
  const Traffic& traffic;
  std::string file;  ///< as printable text
  std::int64_t exempt = 0;
  std::int64_t admitted = 0;
  std::int64_t denied = 0;
  std::int64_t clients_denied = 0;  ///< of the log's keys
  Verdicts verdicts{};              ///< an exempt request counts as admitted
  std::vector<LimitReport> limits{};
  std::vector<std::string> notes{};  ///< about what is no limit, such as an exemption
};

/// Such as "policy.toml denies 12 of 3,000 requests (0.4%), from 2 of the 70 clients".
[[nodiscard]] std::string headline(const PolicyReport& report);

/// A sentence on the requests that were not denied.
[[nodiscard]] std::string totals(const PolicyReport& report);

/// Each limit's name, requests matched and denied, clients hurt and rule, below a header.
[[nodiscard]] std::vector<std::vector<std::string>> rows_of_limits(const PolicyReport& report);

/// The notes of the policy, and then those of each limit behind its name.
[[nodiscard]] std::vector<std::string> all_notes(const PolicyReport& report);

}  // namespace sluice::pick
