#pragma once

#include <string_view>

namespace sluice::detail::lua {

inline constexpr std::string_view operations = R"lua(
-- All is read and checked before any count is changed.
if operation == RESET then
  for _, key in ipairs(KEYS) do
    call('DEL', key)
    for number in pairs(algorithms) do redis.pcall('DEL', key .. SIDE .. number) end
  end
  return ''
end

-- A lease is an admission that first refunds what is left of the last lease, and then charges up to
-- state.ahead more than its cost, as a permit.
local is_lease = operation == LEASE
if is_lease then operation = ACQUIRE end

-- What a key was found under, and for another rule how long ago that wrote it.
local OTHER_RULE, OTHER_ALGORITHM = 1, 2
local clash, clash_age = 0, 0

local states, now, has_windows = {}, reading, false

local function time_until_fresh(state)
  return state.wait(state.rule, state, now, state.rule.capacity)
end

-- Returns when the keys were last written; or nil, and why one cannot be read.
local function load_states(bytes)
  local latest = 0
  for index = 1, #KEYS do
    local rule = decode_rule(ARGV[index + 1]:sub(1, 26))
    rule.argument = ARGV[index + 1]
    local state, fault = load(KEYS[index], rule, bytes)
    if not state then return nil, fault end
    state.new_rule = state.rule ~= rule and operation <= CHARGE and rule
    states[index], latest = state, max(latest, state.latest)
  end
  return latest
end

local written_at, fault = load_states(first_read)
if fault then return redis.error_reply('SLUICE a key holds ' .. fault) end

-- The clock was set back. That is saved at once, so that even a peek's wait comes true.
if written_at > reading + LONGEST_RACE then
  for _, state in ipairs(states) do state.move_back(state.rule, state, written_at, reading) end
  for _, state in ipairs(states) do
    for _, name in ipairs({'earliest', 'latest', 'blocked_until'}) do
      state[name] = max(state[name] - (written_at - reading), 0)
    end
    save(state, max(time_until_fresh(state), state.blocked_until - reading))
  end
  load_states()
end

-- After a smaller step, a refund or a change of rule is made at the key's latest time, and later
-- calls are judged no earlier than that. ExtendedState in the C++ says why.
for index = 1, #states do
  local state = states[index]
  state.cost, state.reserved, state.permit_generation, state.permit, state.ahead =
    unpack('<ddddd', ARGV[index + 1], 27)
  local may_refund = operation == SETTLE or state.reserved > 0
  now = max(now, state.earliest, (state.new_rule or may_refund) and state.latest or 0)
  if state.main and state.main.is_charged and operation <= CHARGE then
    clash = OTHER_ALGORITHM
  elseif state.new_rule and clash == 0 then
    clash, clash_age = OTHER_RULE, reading - state.latest
  end
  has_windows = has_windows or state.window_at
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
    state.permit = state.charge(state.rule, state, now, cost, operation == RESERVE or is_lease)
  end
  state.postponed = 0
  state.is_changed = state.is_changed or cost > 0 or state.new_rule
end

local function overdraw(state, cost)
  charge(state, min(cost, MOST - state.used(state.rule, state, now)))
end

local function settle(state, refund)
  if refund < 0 then return overdraw(state, -refund) end
  if refund == 0 or state.permit_generation ~= state.generation then return end
  state.is_changed = state.refund(state.rule, state, now, refund, state.permit)
  if state.is_changed then state.earliest = now end
end

-- The first limit's key holds the block.
local first = states[1]
local blocked = first.main or first
if operation == BLOCK then
  blocked.blocked_until, blocked.is_changed = max(blocked.blocked_until, now + block_length), true
  if first.main then save_block(first.main) end
end
local block = max(blocked.blocked_until - now, 0)

local granted = operation == UP_TO and block == 0 and first.cost or 0
for index = 1, #states do
  local state = states[index]
  if is_lease then settle(state, state.reserved) end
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

local reply = pack('<ddddd', clash, clash_age, block, now - reading, granted)
for index = 1, #states do
  local state = states[index]
  if operation == SETTLE then
    settle(state, state.reserved - state.cost)
  elseif operation == CHARGE then
    overdraw(state, state.cost)
  elseif is_admitted and operation >= ACQUIRE and operation <= RESERVE then
    if is_lease then
      local room = state.rule.capacity - state.used(state.rule, state, now) - state.cost
      state.ahead = max(min(state.ahead, room), 0)
    end
    charge(state, state.cost + state.ahead)
  end
  state.life = time_until_fresh(state)
  local used = state.used(state.rule, state, now)
  reply = reply ..
    pack('<ddddd', state.retry_after, used, state.life, state.generation, state.permit)
  if is_lease then
    local next_wait = state.cost > 0 and state.wait(state.rule, state, now, state.cost) or 0
    reply = reply .. pack('<dd', is_admitted and state.ahead or 0, next_wait)
  end
end
for index = 1, has_windows and #states or 0 do
  local state = states[index]
  reply = reply .. pack('<d', state.window_at and state.window_at(state.rule, state, now) or 0)
end

for index = 1, #states do
  local state = states[index]
  if state.is_changed and operation ~= PEEK then
    local life = state == blocked and max(state.life, block) or state.life
    state.latest = max(state.latest, now)
    save(state, life > 0 and life + now - reading or 0)
  end
end
return reply
)lua";

}  // namespace sluice::detail::lua
