#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include <sluice/algorithm/detail/each_limit.hpp>
#include <sluice/base/duration_text.hpp>
#include <sluice/types/costs.hpp>
#include <sluice/types/units.hpp>

namespace sluice::detail {

/// A limiter has one count for each key, and a call under a short window would wipe out what a long
/// one has counted. So a request whose rule has another window than the limiter's is counted under
/// its key and that window, as in "192.0.2.1 per 1min".
template <class A>
class CountNames {
 public:
  /// The limiter's rule is read once, so that `reconfigure` renames no count.
  explicit CountNames(const std::optional<A>& limiter_rule) {
    if (limiter_rule) usual_ = windows_of(*limiter_rule);
  }

  [[nodiscard]] bool knows_limiter_rule() const noexcept { return usual_.has_value(); }

  /// Makes a key the name of its count under `rule`.
  void complete(std::string& key, const A& rule) const {
    const Windows windows = windows_of(rule);
    // A client must not reach another's count by a key that looks like such a name.
    if (windows == usual_ && key.find(separator) == std::string::npos) return;
    for (std::size_t index = 0; index < windows.size(); ++index) {
      key.append(index == 0 ? separator : ",").append(duration_text(windows[index]));
    }
  }

 private:
  using Windows = std::array<Duration, limit_count<A>>;

  static constexpr std::string_view separator = " per ";

  static Windows windows_of(const A& rule) {
    Windows windows{};
    for_each_rule(rule, [&](const auto& limit, std::size_t at) { windows[at] = limit.window(); });
    return windows;
  }

  std::optional<Windows> usual_;
};

}  // namespace sluice::detail
