#pragma once

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <variant>
#include <vector>

#include <sluice/http/detail/forwarding_list.hpp>
#include <sluice/policy/applied_limit.hpp>
#include <sluice/policy/config.hpp>
#include <sluice/policy/detail/attribute_names.hpp>
#include <sluice/policy/detail/in_flight_limit.hpp>
#include <sluice/policy/detail/limit_key.hpp>
#include <sluice/policy/detail/match_index.hpp>
#include <sluice/policy/detail/matcher.hpp>
#include <sluice/policy/detail/rate_table.hpp>
#include <sluice/policy/detail/request_values.hpp>
#include <sluice/policy/detail/tally.hpp>
#include <sluice/types/decision.hpp>
#include <sluice/types/units.hpp>

namespace sluice::detail {

/// The decision of a limit with `deny`.
inline constexpr Decision denial_for_good{
    .reason = Reason::blocked, .retry_after = never, .reset_after = never};

/// What a limit has beside its settings. The pointers pass from one version of a policy to the
/// next.
struct CompiledLimit {
  std::vector<AttributeId> per{};
  std::optional<AttributeId> cost_attribute{};
  std::shared_ptr<RateTable> table{};
  std::shared_ptr<InFlightLimit> in_flight{};
  std::shared_ptr<Tally> tally{};

  [[nodiscard]] Decision peek(std::string_view key) const {
    if (table) return table->peek(key, 1);
    return in_flight ? in_flight->limiter.peek(key) : denial_for_good;
  }

  [[nodiscard]] std::optional<std::size_t> key_count() const {
    if (table) return table->size();
    return in_flight ? std::optional{in_flight->limiter.size()} : std::nullopt;
  }
};

/// The memory that a check needs while it reads a request.
struct MatchScratch {
  RequestValues request;
  std::vector<std::size_t> candidates;
};

/// One version of a policy. It does not change once requests can see it.
class CompiledPolicy {
 public:
  explicit CompiledPolicy(PolicyConfig checked) : config{std::move(checked)}, clients_{config} {
    for (const PolicyMatch& match : config.exempt) {
      matchers_.emplace_back(match, names_);
    }
    for (const PolicyCost& cost : config.costs) {
      matchers_.emplace_back(cost.match, names_);
    }
    for (const PolicyLimit& limit : config.limits) {
      matchers_.emplace_back(limit.match, names_);
      CompiledLimit& compiled = limits.emplace_back();
      for (const std::string& name : limit.per) {
        compiled.per.push_back(names_.add(name));
      }
      if (const auto* name = std::get_if<std::string>(&limit.cost)) {
        compiled.cost_attribute = names_.add(*name);
      }
    }
    index_ = MatchIndex{matchers_};
  }

  [[nodiscard]] std::size_t index_of(const PolicyLimit& limit) const noexcept {
    return static_cast<std::size_t>(&limit - config.limits.data());
  }

  [[nodiscard]] const CompiledLimit& operator[](const PolicyLimit& limit) const noexcept {
    return limits[index_of(limit)];
  }

  void read(const AttributeSource& source, RequestValues& request) const {
    request.read(source, names_, clients_);
  }

  /// Lists the limits that a request meets, each with its key and cost. False if it is exempt.
  [[nodiscard]] bool match(const AttributeSource& source, MatchScratch& scratch,
                           std::vector<AppliedLimit>& applied) const {
    const RequestValues& request = scratch.request;
    read(source, scratch.request);
    index_.find(request, scratch.candidates);

    const std::size_t first_cost = config.exempt.size();
    const std::size_t first_limit = first_cost + config.costs.size();
    // A server may route either form of the path, so the dearer one counts.
    std::optional<Cost> cost_as_written;
    std::optional<Cost> cost_resolved;
    for (const std::size_t number : scratch.candidates) {
      const Fit fit = matchers_[number].fit(request);
      if (number < first_cost) {
        if (fit.as_written && fit.resolved) return false;
      } else if (number < first_limit) {
        const Cost cost = config.costs[number - first_cost].cost;
        if (fit.as_written && !cost_as_written) cost_as_written = cost;
        if (fit.resolved && !cost_resolved) cost_resolved = cost;
      } else if (fit.as_written || fit.resolved) {
        const PolicyLimit& limit = config.limits[number - first_limit];
        const Cost cost = std::max(cost_as_written.value_or(1), cost_resolved.value_or(1));
        if (applied.empty()) applied.reserve(scratch.candidates.size());
        AppliedLimit met;
        met.limit = &limit;
        met.cost = own_cost(limit, request).value_or(limit.rate ? cost : 1);
        applied.push_back(std::move(met));
        write_key(applied.back().key, request, (*this)[limit].per);
      }
    }
    return true;
  }

  PolicyConfig config;
  std::vector<CompiledLimit> limits;
  std::shared_ptr<Tally> tally;

 private:
  /// An attribute that is no whole number costs -1, which every limit denies as invalid.
  [[nodiscard]] std::optional<Cost> own_cost(const PolicyLimit& limit,
                                             const RequestValues& request) const noexcept {
    if (const Cost* number = std::get_if<Cost>(&limit.cost)) return *number;
    const std::optional<AttributeId>& attribute = (*this)[limit].cost_attribute;
    if (!attribute || !request[*attribute]) return std::nullopt;
    const std::string_view text = without_blanks(*request[*attribute]);
    Cost cost = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), cost);
    return error == std::errc{} && end == text.data() + text.size() ? cost : -1;
  }

  ClientRules clients_;
  AttributeNames names_;
  /// Those of the exemptions, then of the costs, then of the limits.
  std::vector<Matcher> matchers_;
  MatchIndex index_;
};

}  // namespace sluice::detail
