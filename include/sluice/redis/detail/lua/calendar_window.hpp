#pragma once

#include <string_view>

#include <sluice/algorithm/calendar_window.hpp>
#include <sluice/redis/detail/lua/common.hpp>
#include <sluice/redis/detail/lua/plain_admission.hpp>

namespace sluice::detail::lua {

template <>
inline constexpr std::string_view source<CalendarWindow> = R"lua(
-- The server knows no zones. The call brings the boundaries of three periods around the client's
-- time, and the server's time picks among them. A call of another algorithm brings none.
local has_boundaries = #call_rule.argument >= BOUNDARIES_AT

local function period_at(now)
  if not has_boundaries then return end
  local boundaries = {unpack('<dddd', call_rule.argument, BOUNDARIES_AT)}
  for index = 1, 3 do
    local start, finish = boundaries[index], boundaries[index + 1]
    if start <= now and now < finish then return start, finish end
  end
end

-- An error here comes before any count is written.
local function open_period(state, now)
  state.start, state.finish = period_at(now)
  if state.start then return end
  error('the clocks of the server and the client are more than a calendar period apart', 0)
end

local function used(_, state, now)
  return now < state.finish and state.count or 0
end

local function window_at(rule, state, now)
  if used(rule, state, now) > 0 then return state.finish - state.start end
  local start, finish = period_at(now)
  return start and finish - start or 0
end

local function load(state, bytes, at)
  state.window_at = window_at
  if bytes then
    state.start, state.finish, state.count = unpack('<ddd', bytes, at)
  else
    state.start, state.finish, state.count = 0, 0, 0
  end
end

local function encode(state)
  return pack('<ddd', state.start, state.finish, state.count)
end

local function wait(rule, state, now, cost)
  if used(rule, state, now) + cost <= rule.limit then return 0 end
  return state.finish - now
end

local function charge(rule, state, now, cost)
  local count = used(rule, state, now)
  if count == 0 then
    open_period(state, now)
    state.serial = state.serial + 1
  end
  state.count = count + cost
  return state.serial
end

local function refund(rule, state, now, cost, serial)
  if serial ~= state.serial or used(rule, state, now) == 0 then return false end
  state.count = state.count - cost
  return true
end

local function adopt(_, state, now, old)
  state.count = used(old, state, now)
  if state.count > 0 then open_period(state, now) end
end

local function move_back(rule, state, from, to)
  if state.start <= to or not has_boundaries then return end
  state.count = used(rule, state, from)
  open_period(state, to)
end

return load, encode, used, wait, charge, refund, adopt, move_back
)lua";

/// The first call of a period is left to the general script.
template <>
inline constexpr PlainForm plain_form<CalendarWindow>{R"lua(
if not bytes or #bytes < HEADER_SIZE + 24 then break end
local start, finish, count = unpack('<ddd', bytes, HEADER_SIZE + 1)
used, life, true_window = count + cost, finish - now, finish - start
if count == 0 or life <= 0 or used > limit then break end
body = pack('<ddd', start, finish, used)
)lua"};

}  // namespace sluice::detail::lua
