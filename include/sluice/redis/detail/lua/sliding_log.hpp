#pragma once

#include <string_view>

namespace sluice::detail::lua {

inline constexpr std::string_view sliding_log = R"lua(
algorithms[2] = function()
  local function lifetime(rule) return rule.window end

  local function stamp_of(_, time) return time end

  -- What a shorter window would have expired already goes next.
  local function restamp(rule, now, _, stamp, newest)
    local oldest = max(now, newest) - rule.window + 1
    return stamp < oldest and oldest or nil
  end

  return history(lifetime, stamp_of, restamp)
end
)lua";

}  // namespace sluice::detail::lua
