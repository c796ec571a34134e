#pragma once

#include <string_view>

namespace sluice::detail::lua {

inline constexpr std::string_view operations = R"lua(
-- KEYS has one key for each limit. ARGV has the call, then for each limit its rule and its costs.
-- All is read and checked before anything is written.
local PEEK, ACQUIRE, UP_TO, RESERVE, CHARGE, SETTLE, BLOCK, RESET = 0, 1, 2, 3, 4, 5, 6, 7
local operation, reading, margin, generation, block_length = unpack('<Bdddd', ARGV[1])

if operation == RESET then
  for _, key in ipairs(KEYS) do call('DEL', key) end
  return ''
end
if reading < 0 then
  local time = call('TIME')
  reading = time[1] * 1000000 + time[2]
end

-- If the clock has stepped back, a refund or a change of rule is made at the key's latest time, and
-- later calls are judged no earlier than that. ExtendedState in the C++ says why.
local states, now = {}, reading
for index = 1, #KEYS do
  local rule = decode_rule(ARGV[index + 1]:sub(1, 26))
  local state, fault = load(KEYS[index], rule, generation)
  if not state then return redis.error_reply('SLUICE a key holds ' .. fault) end
  state.cost, state.reserved, state.permit_generation, state.permit =
    unpack('<dddd', ARGV[index + 1], 27)
  state.new_rule = state.rule ~= rule and operation <= CHARGE and rule
  now = max(now, state.earliest, (state.new_rule or operation == SETTLE) and state.latest or 0)
  states[index] = state
end

local function time_until_fresh(state)
  return state.wait(state.rule, state, now, state.rule.capacity)
end

-- Even a denial leaves a key under the call's rule, so that its retry_after comes true. But
-- adopting rounds usage up, so denials may put off a key's expiry only once between admissions.
local function adopt(state)
  local old, life = state.rule, time_until_fresh(state)
  state.rule, state.earliest = state.new_rule, now
  state.adopt(state.rule, state, now, old)
  local postpones = time_until_fresh(state) > life
  state.is_changed = not (postpones and state.postponed == 1)
  if postpones then state.postponed = 1 end
end

local function charge(state, cost)
  if cost > 0 then
    state.permit = state.charge(state.rule, state, now, cost, operation == RESERVE)
  end
  state.postponed = 0
  state.is_changed = cost > 0 or state.new_rule
end

local function overdraw(state, cost)
  charge(state, min(cost, MOST - state.used(state.rule, state, now)))
end

local function settle(state)
  local refund = state.reserved - state.cost
  if refund < 0 then return overdraw(state, -refund) end
  if refund == 0 or state.permit_generation ~= state.generation then return end
  state.is_changed = state.refund(state.rule, state, now, refund, state.permit)
  if state.is_changed then state.earliest = now end
end

-- The first limit's key holds the block.
local first = states[1]
if operation == BLOCK then
  first.blocked_until, first.is_changed = max(first.blocked_until, now + block_length), true
end
local block = max(first.blocked_until - now, 0)

local granted = operation == UP_TO and block == 0 and first.cost or 0
for index = 1, #states do
  local state = states[index]
  if state.new_rule then adopt(state) end
  if granted > 0 then
    granted = max(min(granted, state.rule.capacity - state.used(state.rule, state, now)), 0)
  end
end

local is_admitted = block == 0 and (operation ~= UP_TO or granted > 0)
for index = 1, #states do
  local state = states[index]
  if operation == UP_TO then state.cost = granted end
  local asks = operation <= RESERVE and state.cost > 0
  state.retry_after = asks and state.wait(state.rule, state, now, state.cost) or 0
  is_admitted = is_admitted and state.retry_after == 0
end

local reply = pack('<ddd', block, now - reading, granted)
for index = 1, #states do
  local state = states[index]
  if operation == SETTLE then
    settle(state)
  elseif operation == CHARGE then
    overdraw(state, state.cost)
  elseif is_admitted and operation >= ACQUIRE and operation <= RESERVE then
    charge(state, state.cost)
  end
  state.life = time_until_fresh(state)
  local used = state.used(state.rule, state, now)
  reply = reply ..
    pack('<ddddd', state.retry_after, used, state.life, state.generation, state.permit)
end

for index = 1, #states do
  local state = states[index]
  if state.is_changed and operation ~= PEEK then
    local life = state == first and max(state.life, block) or state.life
    state.latest = max(state.latest, now)
    save(state, life > 0 and life + now - reading or 0, margin)
  end
end
return reply
)lua";

}  // namespace sluice::detail::lua
