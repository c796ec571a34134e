#pragma once

#include <string_view>

#include <sluice/algorithm/fixed_window.hpp>
#include <sluice/redis/detail/lua/common.hpp>
#include <sluice/redis/detail/lua/plain_admission.hpp>

namespace sluice::detail::lua {

template <>
inline constexpr std::string_view source<FixedWindow> = R"lua(
local function load(state, bytes, at)
  if bytes then
    state.start, state.count = unpack('<dd', bytes, at)
  else
    state.start, state.count = 0, 0
  end
end

local function encode(state)
  return pack('<dd', state.start, state.count)
end

local function used(rule, state, now)
  return now < state.start + rule.window and state.count or 0
end

local function wait(rule, state, now, cost)
  if used(rule, state, now) + cost <= rule.limit then return 0 end
  return state.start + rule.window - now
end

local function charge(rule, state, now, cost)
  local count = used(rule, state, now)
  if count == 0 then state.start, state.serial = window_start(rule, now), state.serial + 1 end
  state.count = count + cost
  return state.serial
end

local function refund(rule, state, now, cost, serial)
  if serial ~= state.serial or used(rule, state, now) == 0 then return false end
  state.count = state.count - cost
  return true
end

local function adopt(rule, state, now, old)
  state.count = used(old, state, now)
  state.start = rule.flag and window_start(rule, max(now, state.start))
    or max(state.start, now - rule.window + 1)
end

local function move_back(rule, state, from, to)
  if state.start > to then state.count = used(rule, state, from) end
  state.start = start_moved_back(rule, state.start, from, to)
end

return load, encode, used, wait, charge, refund, adopt, move_back
)lua";

template <>
inline constexpr PlainForm plain_form<FixedWindow>{R"lua(
local start, count = 0, 0
if bytes then
  if #bytes < HEADER_SIZE + 16 then break end
  start, count = unpack('<dd', bytes, HEADER_SIZE + 1)
end
if count == 0 or now >= start + window then
  start = flag == 1 and now - (now + window - option) % window or now
  count, serial = 0, serial + 1
end
used, life = count + cost, start + window - now
if used > limit then break end
body = pack('<dd', start, used)
)lua"};

}  // namespace sluice::detail::lua
