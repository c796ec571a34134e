#pragma once

#include <string_view>

#include <sluice/algorithm/sliding_log.hpp>
#include <sluice/redis/detail/lua/common.hpp>

namespace sluice::detail::lua {

template <>
inline constexpr std::string_view source<SlidingLog> = R"lua(
local function lifetime(rule) return rule.window end

local function stamp_of(_, time) return time end

-- What a shorter window would have expired already goes next.
local function restamp(rule, now, _, stamp, newest)
  local oldest = max(now, newest) - rule.window + 1
  return stamp < oldest and oldest or nil
end

return history(lifetime, stamp_of, restamp, true)
)lua";

}  // namespace sluice::detail::lua
