#pragma once

#include <string_view>

namespace sluice::detail::lua {

inline constexpr std::string_view operations = R"lua(
-- What a key was found under, where that was not the call's rule.
local OTHER_RULE, OTHER_ALGORITHM = 1, 2

-- The log's stored number, and the first serial number of a state from another algorithm.
local LOG, TAKEN_OVER = 2, 2 ^ 31

-- The states of the limits from `from` to `to`, and when the last of them was written; or nil, and
-- why one cannot be read.
local function load_states(command, from, to, bytes)
  local states, latest = {}, 0
  for index = from, to do
    local argument = ARGV[index + 1]
    local rule = decode_rule(argument:sub(1, 26))
    rule.argument, rule.side_key = argument, KEYS[limit_count + index]
    rule.generation = unpack('<d', argument, 67)
    local state, fault = load(KEYS[index], rule, bytes)
    if not state then return nil, fault end
    state.cost, state.reserved, state.permit_generation, state.permit, state.ahead =
      unpack('<ddddd', argument, 27)
    -- Only the call's own algorithm can charge: a calendar needs the boundaries that it brings.
    local must_move = command <= CHARGE or command == SETTLE and state.cost > state.reserved
      and state.rule.algorithm ~= rule.algorithm
    state.new_rule = state.rule ~= rule and must_move and rule
    states[#states + 1], latest = state, max(latest, state.latest)
  end
  return states, latest
end

local function time_until_fresh(state, now)
  return state.wait(state.rule, state, now, state.rule.capacity)
end

-- The clock was set back. That is saved at once, so that even a peek's wait comes true.
local function move_back_all(states, from)
  for _, state in ipairs(states) do state.move_back(state.rule, state, from, reading) end
  for _, state in ipairs(states) do
    for _, name in ipairs({'earliest', 'latest', 'blocked_until'}) do
      state[name] = max(state[name] - (from - reading), 0)
    end
    save(state, max(time_until_fresh(state, reading), state.blocked_until - reading))
  end
end

-- Moves a state to the call's algorithm, as AnyAlgorithm does in the C++.
local function take_over(state, now, old, life)
  local rule, usage = state.rule, min(state.used(old, state, now), MOST)
  local load_rest = bind(state, rule, rule)
  -- The log and the sliding window have the same entries.
  if old.algorithm == LOG and rule.is_sliding_window
    or old.is_sliding_window and rule.algorithm == LOG then
    old.is_sliding_window = true
    return state.adopt(rule, state, now, old)
  end
  -- Two releases that took a key from each other with every call would let no usage expire. So the
  -- second change within a window goes on in the side key.
  if state.serial >= TAKEN_OVER and now < state.earliest + max(old.window, rule.window) then
    state.main = {key = state.key, blocked_until = state.blocked_until}
    state.key = rule.side_key
  end
  -- No earlier permit can find its charge in the new state.
  state.generation, state.serial = rule.generation, TAKEN_OVER
  state.is_long, state.window_at = false, nil
  local function take(time)
    load_rest(state)
    if usage > 0 then state.charge(rule, state, max(time, now - rule.window + 1), usage) end
  end
  -- It goes in as one charge, dated so that it ends when it would have, if all of it then counts.
  take(now)
  local excess = time_until_fresh(state, now) - life - max(rule.window - old.window, 0)
  if excess <= 0 or state.window_at then return end
  take(now - excess)
  if state.used(rule, state, now) < usage then take(now) end
end

-- Even a denial leaves a key under the call's rule, so that its retry_after comes true. But
-- adopting rounds usage up, so denials may put off a key's expiry only once between admissions.
local function adopt(state, now)
  local old, life = state.rule, time_until_fresh(state, now)
  state.rule = state.new_rule
  if state.rule.algorithm == old.algorithm then
    state.adopt(state.rule, state, now, old)
  else
    take_over(state, now, old, life)
  end
  state.earliest = now
  local postpones = time_until_fresh(state, now) > life
  state.is_changed = not (postpones and state.postponed == 1)
  if postpones then state.postponed = 1 end
end

local function charge(state, now, cost, is_permit)
  if cost > 0 then state.permit = state.charge(state.rule, state, now, cost, is_permit) end
  state.postponed = 0
  state.is_changed = state.is_changed or cost > 0 or state.new_rule
end

local function overdraw(state, now, cost)
  charge(state, now, min(cost, MOST - state.used(state.rule, state, now)))
end

local function settle(state, now, refund)
  if refund < 0 then return overdraw(state, now, -refund) end
  if refund == 0 or state.permit_generation ~= state.generation then return end
  state.is_changed = state.refund(state.rule, state, now, refund, state.permit)
  if state.is_changed then state.earliest = now end
end

-- The states to write, once all is read and checked.
local changed = {}

-- Judges one key's call on the limits from `from` to `to`. It returns whether they admit it, and a
-- function that charges it, if that is told to, and makes the reply; or nil, and a fault.
local function judge(command, from, to)
  -- A lease is an admission that first refunds what is left of the last lease, and then charges up
  -- to state.ahead more than its cost, as a permit.
  local is_lease = command == LEASE
  if is_lease then command = ACQUIRE end

  local states, written_at = load_states(command, from, to, first_read)
  if not states then return nil, written_at end
  if follows_clock == 1 and written_at > reading + LONGEST_RACE then
    move_back_all(states, written_at)
    states = load_states(command, from, to)
  end

  -- After a smaller step, a refund or a change of rule is made at the key's latest time, and later
  -- calls are judged no earlier than that. ExtendedState in the C++ says why.
  local now, clash, clash_age = reading, 0, 0
  for _, state in ipairs(states) do
    local may_refund = command == SETTLE or state.reserved > 0
    now = max(now, state.earliest, (state.new_rule or may_refund) and state.latest or 0)
    if state.main and state.main.is_charged and command <= CHARGE then
      clash = OTHER_ALGORITHM
    elseif state.new_rule and clash == 0 then
      clash, clash_age = OTHER_RULE, reading - state.latest
    end
  end

  -- The first limit's key holds the block.
  local first = states[1]
  local blocked = first.main and not first.main.is_of_other_scope and first.main or first
  if command == BLOCK then
    blocked.blocked_until, blocked.is_changed = max(blocked.blocked_until, now + block_length), true
    if blocked ~= first then save_block(blocked) end
  end
  local block = max(blocked.blocked_until - now, 0)

  local granted = command == UP_TO and block == 0 and first.cost or 0
  for _, state in ipairs(states) do
    if is_lease then settle(state, now, state.reserved) end
    if state.new_rule then adopt(state, now) end
    if granted > 0 then
      granted = max(min(granted, state.rule.capacity - state.used(state.rule, state, now)), 0)
    end
  end

  local asks = command >= ACQUIRE and command <= RESERVE
  local fits = block == 0 and (command ~= UP_TO or granted > 0)
  for _, state in ipairs(states) do
    if command == UP_TO then state.cost = granted end
    local has_cost = command <= RESERVE and state.cost > 0
    state.retry_after = has_cost and state.wait(state.rule, state, now, state.cost) or 0
    fits = fits and state.retry_after == 0
  end

  return fits or not asks, function(may_charge)
    local reply = pack('<ddddd', clash, clash_age, block, now - reading, granted)
    for _, state in ipairs(states) do
      local rule, admitted = state.rule, 0
      if command == SETTLE then
        settle(state, now, state.reserved - state.cost)
      elseif command == CHARGE then
        overdraw(state, now, state.cost)
      elseif asks and fits and may_charge then
        local room = is_lease and rule.capacity - state.used(rule, state, now) - state.cost or 0
        admitted = state.cost + max(min(state.ahead, room), 0)
        charge(state, now, admitted, command == RESERVE or is_lease)
      end
      local life = time_until_fresh(state, now)
      reply = reply .. pack('<dddddddd', state.retry_after, state.used(rule, state, now), life,
        state.generation, state.permit, admitted,
        is_lease and state.cost > 0 and state.wait(rule, state, now, state.cost) or 0,
        state.window_at and state.window_at(rule, state, now) or 0)
      if state.is_changed and command ~= PEEK then
        if state == blocked then life = max(life, block) end
        state.latest, state.life = max(state.latest, now), life > 0 and life + now - reading or 0
        changed[#changed + 1] = state
      end
    end
    return reply
  end
end

-- Under TOGETHER each limit is a call of its own, whose command ends the first argument. All are
-- charged or none, but that one with IS_SHADOW added to its command denies no other.
local IS_SHADOW, PARTS_OFFSET = 16, 27
local replies, is_admitted = {}, true
for index = 1, operation == TOGETHER and limit_count or 1 do
  local command, last = operation, limit_count
  if operation == TOGETHER then command, last = ARGV[1]:byte(PARTS_OFFSET + index), index end
  local admits, finish = judge(command % IS_SHADOW, index, last)
  if admits == nil then return redis.error_reply('SLUICE a key holds ' .. finish) end
  replies[index], is_admitted = finish, is_admitted and (admits or command >= IS_SHADOW)
end
for index, finish in ipairs(replies) do replies[index] = finish(is_admitted) end
for _, state in ipairs(changed) do save(state, state.life) end
return table.concat(replies)
)lua";

}  // namespace sluice::detail::lua
