#pragma once

#include <charconv>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <system_error>

#include <sluice/types/units.hpp>

// What a response already says of a quota. Nested middlewares share one set of fields, and the
// outer one, which writes last, must leave them alone if the inner one's limit binds.
namespace sluice::detail {

struct ReportedQuota {
  /// The limit with less left denies first. Of two with as much, the slower one holds up longer.
  [[nodiscard]] bool binds_more_than(const ReportedQuota& other) const noexcept {
    return remaining != other.remaining ? remaining < other.remaining : seconds > other.seconds;
  }

  Cost remaining = 0;
  std::int64_t seconds = 0;
};

template <class F, class Response>
concept ReadsResponseFields = requires(const Response& response, std::string_view name) {
  { F::response_field(response, name) } -> std::convertible_to<std::string_view>;
};

/// The number that follows the last `marker` in `text`, or that starts it if the marker is empty.
inline std::optional<std::int64_t> number_after(std::string_view marker,
                                                std::string_view text) noexcept {
  const std::size_t position = marker.empty() ? 0 : text.rfind(marker);
  if (position == std::string_view::npos) return std::nullopt;
  text.remove_prefix(position + marker.size());
  std::int64_t number = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), number).ec != std::errc{}) {
    return std::nullopt;
  }
  return number;
}

/// Of the items of a `RateLimit` field, the one that binds. A comma in a name ends no item.
inline std::optional<ReportedQuota> tightest_item(std::string_view field) noexcept {
  std::optional<ReportedQuota> tightest;
  std::size_t parameters = 0;
  bool is_in_name = false;
  for (std::size_t at = 0; at <= field.size(); ++at) {
    const char letter = at < field.size() ? field[at] : ',';
    if (letter == '"') {
      is_in_name = !is_in_name;
      parameters = at;
    } else if (is_in_name) {
      if (letter == '\\') ++at;
    } else if (letter == ',') {
      const std::string_view item = field.substr(parameters, at - parameters);
      parameters = at;
      const auto remaining = number_after(";r=", item);
      if (!remaining) continue;
      const ReportedQuota quota{*remaining, number_after(";t=", item).value_or(0)};
      if (!tightest || quota.binds_more_than(*tightest)) tightest = quota;
    }
  }
  return tightest;
}

/// Nothing if the response has no such fields, or if framework `F` cannot read them.
template <class F, class Response>
std::optional<ReportedQuota> read_reported_quota([[maybe_unused]] const Response& response) {
  if constexpr (ReadsResponseFields<F, Response>) {
    const auto number = [&](std::string_view field) {
      return number_after("", F::response_field(response, field));
    };
    if (const auto quota = tightest_item(F::response_field(response, "RateLimit"))) return quota;
    if (const auto remaining = number("X-RateLimit-Remaining")) {
      return ReportedQuota{*remaining, number("X-RateLimit-Reset").value_or(0)};
    }
  }
  return std::nullopt;
}

}  // namespace sluice::detail
