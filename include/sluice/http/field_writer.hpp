#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <sluice/algorithm/algorithm.hpp>
#include <sluice/algorithm/sliding_window.hpp>
#include <sluice/http/detail/quota_fields.hpp>
#include <sluice/http/detail/time_until_more.hpp>
#include <sluice/http/options.hpp>
#include <sluice/types/decision.hpp>

namespace sluice::http {

/// Writes the middleware's fields for a server loop of your own. Any thread may use it.
class FieldWriter {
 public:
  /// The two are as in `Options`. A limit past the last name gets a default one.
  explicit FieldWriter(Fields fields = Fields::all,
                       const std::vector<std::string>& policy_names = {})
      : quota_fields_{policy_names, std::nullopt, fields} {}

  /// Calls `set(name, value)` for each field of a decision that was made under `rule`. The value is
  /// valid only during that call.
  template <LimitAlgorithm A, std::invocable<std::string_view, const std::string&> Set>
  void write(const Decision& decision, const A& rule, Set set) const {
    quota_fields_.write_fields(decision, &rule, detail::bound_until_more(decision, &rule), set);
  }

  /// From the decision alone. The policy is then the binding limit only, and a bucket's burst
  /// stands for its rate.
  template <std::invocable<std::string_view, const std::string&> Set>
  void write(const Decision& decision, Set set) const {
    const SlidingWindow* no_rule = nullptr;
    quota_fields_.write_fields(decision, no_rule, decision.reset_after, set);
  }

 private:
  detail::QuotaFields quota_fields_;
};

}  // namespace sluice::http
