#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <sluice/algorithm/detail/each_limit.hpp>
#include <sluice/costs.hpp>
#include <sluice/decision.hpp>
#include <sluice/detail/base/refuse.hpp>
#include <sluice/http/options.hpp>
#include <sluice/units.hpp>

namespace sluice::detail {

/// Puts a decision into HTTP. The IETF fields follow draft-ietf-httpapi-ratelimit-headers-10.
class Wording {
 public:
  Wording(const std::vector<std::string>& names, std::size_t limits, http::Fields fields)
      : fields_{fields} {
    if (!names.empty() && names.size() != limits) {
      refuse("policy_names needs one name for each limit: " + std::to_string(limits) + ", not " +
             std::to_string(names.size()));
    }
    for (std::size_t index = 0; index < limits; ++index) {
      const std::string fallback = limits == 1 ? "default" : "limit-" + std::to_string(index + 1);
      const std::string name = quoted(names.empty() ? fallback : names[index]);
      if (std::ranges::find(names_, name) != names_.end()) {
        refuse("policy_names has " + name + " twice");
      }
      names_.push_back(name);
    }
  }

  /// A full table or a failed store is not the client's fault, and says nothing of its quota.
  static constexpr bool is_our_fault(const Decision& decision) noexcept {
    return decision.reason == Reason::table_full || decision.reason == Reason::store_unavailable;
  }

  static constexpr int status(const Decision& denial) noexcept {
    return is_our_fault(denial) ? 503 : 429;
  }

  static std::string plain_body(const Decision& denial) {
    return is_our_fault(denial) ? "Service Unavailable\n" : "Too Many Requests\n";
  }

  [[nodiscard]] std::string problem_body(const Decision& denial) const {
    if (is_our_fault(denial))
      return R"({"type":"about:blank","title":"Service Unavailable","status":503})";
    return R"({"type":"https://iana.org/assignments/http-problem-types#quota-exceeded",)"
           R"("title":"Too Many Requests","status":429,"violated-policies":[)" +
           name_of(denial) + "]}";
  }

  /// Calls `set(name, value)` for each field.
  template <class A, class Set>
  void write_fields(const Decision& decision, const A& rule, Set set) const {
    using http::Fields;
    if (fields_ == Fields::none) return;
    if (decision.can_retry()) set("Retry-After", seconds(retry_after(decision)));
    if (is_our_fault(decision)) return;
    const Duration reset = reset_after(decision);
    if (fields_ == Fields::all || fields_ == Fields::x_ratelimit) {
      set("X-RateLimit-Limit", std::to_string(decision.limit));
      set("X-RateLimit-Remaining", std::to_string(decision.remaining));
      if (reset != never) set("X-RateLimit-Reset", seconds(reset));
    }
    if (fields_ == Fields::all || fields_ == Fields::ietf) write_ietf(decision, rule, set);
  }

 private:
  /// The same escapes make a structured field's string and a JSON string.
  static std::string quoted(std::string_view name) {
    std::string text{"\""};
    for (const char letter : name) {
      if (letter < ' ' || letter > '~') refuse("a policy's name must be printable ASCII");
      if (letter == '"' || letter == '\\') text.push_back('\\');
      text.push_back(letter);
    }
    return text.append("\"");
  }

  /// Rounded up, so that a client which waits this long is not early.
  static std::string seconds(Duration length) {
    constexpr std::chrono::seconds unit{1};
    return std::to_string(length / unit + ((length % unit).count() != 0 ? 1 : 0));
  }

  static Duration retry_after(const Decision& denial) noexcept {
    return std::max<Duration>(denial.retry_after, std::chrono::seconds{1});
  }

  /// Of several limits a decision has the slowest one's reset, but the binding one's remainder.
  /// Side by side they would say "none left for a day" of a limit that lasts a second.
  [[nodiscard]] Duration reset_after(const Decision& decision) const noexcept {
    if (names_.size() == 1) return decision.reset_after;
    const Duration wait = decision.can_retry() ? decision.retry_after : Duration{};
    return std::min(decision.reset_after, std::max(decision.window, wait));
  }

  [[nodiscard]] const std::string& name_of(const Decision& decision) const noexcept {
    return names_[std::min(static_cast<std::size_t>(decision.limit_index), names_.size() - 1)];
  }

  /// Every policy is listed, and the state is that of the one that binds.
  template <class A, class Set>
  void write_ietf(const Decision& decision, const A& rule, Set& set) const {
    std::string policies;
    for_each_rule(rule, [&](const auto& limit, std::size_t index) {
      Cost quota = limit.capacity();
      if constexpr (requires { limit.rate(); }) {
        quota = limit.rate().limit();  // not a bucket's burst
      }
      policies.append(index == 0 ? "" : ", ").append(names_[index]);
      policies.append(";q=")
          .append(std::to_string(quota))
          .append(";w=")
          .append(seconds(limit.window()));
    });
    set("RateLimit-Policy", policies);

    std::string state = name_of(decision);
    state.append(";r=").append(std::to_string(decision.remaining));
    const Duration wait = decision.allowed ? reset_after(decision) : retry_after(decision);
    if (wait != never) state.append(";t=").append(seconds(wait));
    set("RateLimit", state);
  }

  std::vector<std::string> names_;  // quoted
  http::Fields fields_;
};

}  // namespace sluice::detail
