#pragma once

#include <chrono>
#include <concepts>
#include <optional>
#include <string>
#include <string_view>

#include <sluice/base/duration_text.hpp>
#include <sluice/base/explain.hpp>
#include <sluice/base/rate_text.hpp>
#include <sluice/base/refuse.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/types/units.hpp>

namespace sluice {

class ParsedRate;

/// A limit and the window that it applies to. A `Rate` that exists is valid.
class Rate {
 public:
  static constexpr Cost max_limit = 999'999'999'999'999;
  static constexpr Duration min_window = std::chrono::microseconds{1};
  static constexpr Duration max_window = std::chrono::hours{24 * 3653};

  /// Refuses a limit or a window out of range with `std::invalid_argument`.
  template <WholeNumber N, ChronoDuration D>
  constexpr Rate(N limit, D window)
      : limit_{detail::to_cost(limit)}, window_{detail::to_duration(window)} {
    limits.require(limit_);
    windows.require(window_);
  }

  /// Only compile errors that say what to do. Clang quotes just the line with the name.
  template <std::floating_point N, class D>
  Rate(N, D) requires(detail::advice("no fractions: for 0.5 a second write Rate{1, 2s}")) = delete;
  template <std::integral N, detail::Number D>
  Rate(N, D) requires(detail::advice("the window needs a unit: write Rate{100, 1s}")) = delete;

  /// Reads text such as "100/s", "5/15m", "30r/m" or "10 per minute". Decimals are exact: "0.5/s"
  /// is 1 in 2 s. Refuses text that is ambiguous or cannot be exact, and says why.
  [[nodiscard]] static Rate parse(std::string_view text);

  /// As `parse`, but returns the error.
  [[nodiscard]] static ParsedRate try_parse(std::string_view text);

  [[nodiscard]] constexpr Cost limit() const noexcept { return limit_; }
  [[nodiscard]] constexpr Duration window() const noexcept { return window_; }

  friend constexpr bool operator==(const Rate&, const Rate&) noexcept = default;

 private:
  static constexpr detail::Range<Cost> limits{"the limit", 1, max_limit};
  static constexpr detail::Range<Duration> windows{"the window", min_window, max_window};

  Cost limit_;
  Duration window_;
};

/// A rate, or the reason why a text is none. It reads like a `std::expected`.
class [[nodiscard]] ParsedRate {
 public:
  [[nodiscard]] bool has_value() const noexcept { return rate_.has_value(); }
  explicit operator bool() const noexcept { return has_value(); }

  /// The rate. Without one, refuses as `Rate::parse` does.
  [[nodiscard]] const Rate& value() const {
    if (!rate_) detail::refuse(error_);
    return *rate_;
  }
  [[nodiscard]] const Rate& operator*() const { return value(); }
  const Rate* operator->() const { return &value(); }

  /// Empty when there is a rate.
  [[nodiscard]] const std::string& error() const noexcept { return error_; }

 private:
  friend class Rate;

  explicit ParsedRate(Rate rate) noexcept : rate_{rate} {}
  ParsedRate(std::string_view text, std::string_view cause) {
    error_.append("\"").append(text).append("\" is not a rate: ").append(cause);
  }

  std::optional<Rate> rate_;
  std::string error_;
};

/// The text that `Rate::parse` reads back.
[[nodiscard]] inline std::string to_string(Rate rate) {
  const detail::TimeUnit unit = detail::natural_unit(rate.window());
  std::string text = std::to_string(rate.limit()).append("/");
  if (unit.length == rate.window()) return text.append(unit.symbol);
  return text.append(detail::duration_text(rate.window()));
}

inline ParsedRate Rate::try_parse(std::string_view text) {
  const auto [limit, window, fault] = detail::read_rate(text);
  if (!fault.empty()) return {text, fault};
  if (!limits.contains(limit)) return {text, limits.complaint(limit).data()};
  if (!windows.contains(window)) return {text, windows.complaint(window).data()};
  return ParsedRate{Rate{limit, window}};
}

inline Rate Rate::parse(std::string_view text) {
  return try_parse(text).value();
}

}  // namespace sluice
