#pragma once

#include <string_view>

#include <sluice/algorithm/sliding_log.hpp>
#include <sluice/redis/detail/lua/common.hpp>
#include <sluice/redis/detail/lua/history.hpp>
#include <sluice/redis/detail/lua/plain_admission.hpp>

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

return history(lifetime, stamp_of, stamp_of, restamp, true)
)lua";

template <>
inline constexpr PlainForm plain_form<SlidingLog>{R"lua(
local stamp, lifetime = now, window
)lua",
                                                  plain_history, "true"};

}  // namespace sluice::detail::lua
