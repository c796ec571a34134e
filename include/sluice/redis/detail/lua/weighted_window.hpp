#pragma once

#include <string_view>

#include <sluice/algorithm/weighted_window.hpp>
#include <sluice/redis/detail/lua/common.hpp>
#include <sluice/redis/detail/lua/plain_admission.hpp>

namespace sluice::detail::lua {

template <>
inline constexpr std::string_view source<WeightedWindow> = R"lua(
-- A new rule rescales the previous count, so charges before state.intact_from stay.
local function load(state, bytes, at)
  if bytes then
    state.start, state.previous, state.current, state.intact_from = unpack('<dddd', bytes, at)
  else
    state.start, state.previous, state.current, state.intact_from = 0, 0, 0, 0
  end
end

local function encode(state)
  return pack('<dddd', state.start, state.previous, state.current, state.intact_from)
end

-- The start, the two counts and the serial number of the window that holds now.
local function turned(rule, state, now)
  local start, current = state.start, state.current
  if now < start + rule.window then
    if current + state.previous > 0 then return start, state.previous, current, state.serial end
  elseif current > 0 and now < start + 2 * rule.window then
    return start + rule.window, current, 0, state.serial + 1
  end
  return window_start(rule, now), 0, 0, state.serial + 2
end

local function turn(rule, state, now)
  state.start, state.previous, state.current, state.serial = turned(rule, state, now)
end

local function carried(rule, start, previous, now)
  return (divide(previous, start + rule.window - max(now, start), rule.window - 1, rule.window))
end

local function used(rule, state, now)
  local start, previous, current = turned(rule, state, now)
  return current + carried(rule, start, previous, now)
end

local function wait(rule, state, now, cost)
  local start, previous, current = turned(rule, state, now)
  local room, window = rule.limit - cost, rule.window
  if current > room then
    return start + 2 * window - divide(room, window, 0, current) - now
  end
  if current + carried(rule, start, previous, now) <= room then return 0 end
  return start + window - divide(room - current, window, 0, previous) - now
end

local function charge(rule, state, now, cost)
  turn(rule, state, now)
  state.current = state.current + cost
  return state.serial
end

local function refund(rule, state, now, cost, serial)
  local _, previous, _, present = turned(rule, state, now)
  local count = serial == present and 'current'
    or serial == present - 1 and previous > 0 and 'previous'
  if not count or serial < state.intact_from then return false end
  turn(rule, state, now)
  state[count] = state[count] - cost
  return true
end

local function adopt(rule, state, now, old)
  turn(old, state, now)
  if has_same_windows(rule, old) then return end
  local fading = carried(old, state.start, state.previous, now)
  local is_overdue = now >= state.start + rule.window
  if is_overdue then
    fading, state.current, state.serial = fading + state.current, 0, state.serial + 1
  end
  if is_overdue or rule.flag then state.start = window_start(rule, max(now, state.start)) end
  -- The previous count that weighs just `fading` at this point of the new window.
  local left = state.start + rule.window - max(now, state.start)
  state.previous = min(divide(fading, rule.window, 0, left), MOST)
  state.intact_from = state.serial
  -- At a window's very end no count weighs that much, so the rest counts as current.
  local rest = fading - carried(rule, state.start, state.previous, now)
  state.current = min(state.current + rest, MOST)
end

local function move_back(rule, state, from, to)
  if state.start > to then turn(rule, state, from) end
  state.start = start_moved_back(rule, state.start, from, to)
end

return load, encode, used, wait, charge, refund, adopt, move_back
)lua";

template <>
inline constexpr PlainForm plain_form<WeightedWindow>{R"lua(
local start, previous, current, intact_from = 0, 0, 0, 0
if bytes then
  if #bytes < HEADER_SIZE + 32 then break end
  start, previous, current, intact_from = unpack('<dddd', bytes, HEADER_SIZE + 1)
end
if current > 0 and now >= start + window and now < start + 2 * window then
  start, previous, current, serial = start + window, current, 0, serial + 1
elseif current + previous == 0 or now >= start + window then
  start = flag == 1 and now - (now + window - option) % window or now
  previous, current, serial = 0, 0, serial + 2
end
local weight = previous * (start + window - now) + window - 1
if now < start or weight > 2 * MOST then break end
current = current + cost
used, life = current + (weight - weight % window) / window, start + 2 * window - now
if used > limit then break end
body = pack('<dddd', start, previous, current, intact_from)
)lua"};

}  // namespace sluice::detail::lua
