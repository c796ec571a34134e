#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <sluice/algorithm/algorithm.hpp>
#include <sluice/algorithm/sliding_window.hpp>
#include <sluice/decision.hpp>
#include <sluice/http/detail/more_quota.hpp>
#include <sluice/http/detail/wording.hpp>
#include <sluice/http/options.hpp>

namespace sluice::http {

/// Writes the middleware's fields for a server loop of your own. Any thread may use it.
class FieldWriter {
 public:
  /// The two are as in `Options`. A limit past the last name gets a default one.
  explicit FieldWriter(Fields fields = Fields::all,
                       const std::vector<std::string>& policy_names = {})
      : wording_{policy_names, std::nullopt, fields} {}

  /// Calls `set(name, value)` for each field of a decision that was made under `rule`. The value is
  /// valid only during that call.
  template <LimitAlgorithm A, std::invocable<std::string_view, const std::string&> Set>
  void write(const Decision& decision, const A& rule, Set set) const {
    wording_.write_fields(decision, &rule, detail::bound_until_more(decision, &rule), set);
  }

  /// From the decision alone. The policy is then the binding limit only, and a bucket's burst
  /// stands for its rate.
  template <std::invocable<std::string_view, const std::string&> Set>
  void write(const Decision& decision, Set set) const {
    const SlidingWindow* no_rule = nullptr;
    wording_.write_fields(decision, no_rule, decision.reset_after, set);
  }

 private:
  detail::Wording wording_;
};

}  // namespace sluice::http
