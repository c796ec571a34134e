#pragma once

#include <string_view>

namespace sluice::detail::lua {

inline constexpr std::string_view history = R"lua(
-- The log and the ring: an entry counts for lifetime(rule) from its stamp. They differ only in how
-- they stamp an admission, and restamp it under a new rule: nil leaves it and all later ones.
--
-- Entries follow the state's header, oldest first, with running totals that wrap. Those from
-- state.first up to state.stop are in use. They are read one by one as needed and written from the
-- first that changed, so a decision's time does not grow with their number.
local function history(lifetime, stamp_of, restamp, can_be_long)
  local ENTRY, SIZE, WRAP = '<ddI4', 20, 2 * MOST
  local function load(state, bytes, at)
    state.first, state.stop, state.dropped = 0, 0, 0
    if bytes then state.first, state.stop, state.dropped, at = unpack('<I4I4d', bytes, at) end
    state.bytes, state.offset = bytes or '', bytes and at - 1 or 0
    state.entries, state.changed_from = {}, state.stop
  end

  local function stored(state, from, to)
    from, to = state.offset + from * SIZE, state.offset + to * SIZE
    if to <= #state.bytes or from >= to then return state.bytes:sub(from + 1, to) end
    local bytes = call('GETRANGE', state.key, from, to - 1)
    -- Every call reads the newest entry before it writes.
    if #bytes < to - from then error('SLUICE a key holds ' .. CUT_SHORT) end
    return bytes
  end

  local function entry(state, position)
    local found = state.entries[position]
    if not found then
      local bytes, at = state.bytes, state.offset + position * SIZE
      if at + SIZE > #bytes then bytes, at = stored(state, position, position + 1), 0 end
      local stamp, total, serial = unpack(ENTRY, bytes, at + 1)
      found = {stamp = stamp, total = total, serial = serial}
      state.entries[position] = found
    end
    return found
  end

  -- Returns the start of the value; for a long one also the entries to write, and how far after it.
  local function encode(state)
    local first, stop, changed = state.first, state.stop, {}
    local from = max(state.changed_from, first)
    for position = from, stop - 1 do
      local each = entry(state, position)
      changed[#changed + 1] = pack(ENTRY, each.stamp, each.total, each.serial)
    end
    changed = table.concat(changed)
    if state.is_long and 2 * first < stop then
      return pack('<I4I4d', first, stop, state.dropped), changed, from * SIZE
    end
    return pack('<I4I4d', 0, stop - first, state.dropped) .. stored(state, first, from) .. changed
  end

  local function cost_before(state, position)
    if position == state.first then return 0 end
    return (entry(state, position - 1).total - state.dropped) % WRAP
  end

  local function judged_at(state, now)
    return state.first == state.stop and now or max(now, entry(state, state.stop - 1).stamp)
  end

  -- The first position at which has_reached holds, or state.stop. It looks near the start first.
  local function search(state, has_reached)
    local low, high, step = state.first, state.stop, 0
    while low < high do
      local probe = low + min(step, math.floor((high - low) / 2))
      if has_reached(probe) then high = probe else low, step = probe + 1, 2 * step + 1 end
    end
    return low
  end

  local function first_live(rule, state, now)
    local first, expired = state.first, judged_at(state, now) - lifetime(rule)
    if first == state.stop or entry(state, first).stamp > expired then return first end
    return search(state, function(position) return entry(state, position).stamp > expired end)
  end

  local function tidy(rule, state, now)
    local live = first_live(rule, state, now)
    state.first, state.dropped = live, (state.dropped + cost_before(state, live)) % WRAP
  end

  local function used(rule, state, now)
    return cost_before(state, state.stop) - cost_before(state, first_live(rule, state, now))
  end

  local function wait(rule, state, now, cost)
    local excess = cost_before(state, state.stop) + cost - rule.limit
    if excess <= 0 then return 0 end
    local freeing = cost == rule.limit and state.stop - 1
      or search(state, function(position) return cost_before(state, position + 1) >= excess end)
    local expiry = entry(state, freeing).stamp + lifetime(rule)
    return expiry <= judged_at(state, now) and 0 or expiry - now
  end

  local function charge(rule, state, now, cost)
    local stamp = stamp_of(rule, judged_at(state, now))
    tidy(rule, state, now)
    local total = (state.dropped + cost_before(state, state.stop) + cost) % WRAP
    local newest = state.first < state.stop and entry(state, state.stop - 1)
    if newest and newest.stamp >= stamp then
      newest.total = total
    else
      state.serial = (state.serial + 1) % 2 ^ 32
      state.entries[state.stop] = {stamp = stamp, total = total, serial = state.serial}
      state.stop = state.stop + 1
    end
    state.changed_from = min(state.changed_from, state.stop - 1)
    return entry(state, state.stop - 1).serial
  end

  local function refund(rule, state, now, cost, serial)
    -- Serial numbers rise by one, with gaps where a refund has removed an entry.
    local age = (state.serial - serial) % 2 ^ 32
    local own = max(first_live(rule, state, now), state.stop - 1 - age)
    while own < state.stop and (state.serial - entry(state, own).serial) % 2 ^ 32 > age do
      own = own + 1
    end
    if own == state.stop or entry(state, own).serial ~= serial then return false end
    local removed = cost_before(state, own + 1) - cost_before(state, own) == cost and 1 or 0
    state.stop, state.changed_from = state.stop - removed, min(state.changed_from, own)
    for position = own, state.stop - 1 do
      local moved = entry(state, position + removed)
      moved.total = (moved.total - cost) % WRAP
      state.entries[position] = moved
    end
    return true
  end

  local function adopt(rule, state, now, old)
    tidy(old, state, now)
    if has_same_windows(rule, old) or state.first == state.stop then return end
    local newest = entry(state, state.stop - 1).stamp
    for position = state.first, state.stop - 1 do
      local each = entry(state, position)
      local stamp = restamp(rule, now, old, each.stamp, newest)
      if not stamp then return end
      each.stamp, state.changed_from = stamp, state.first
    end
  end

  return load, encode, used, wait, charge, refund, adopt, can_be_long
end
)lua";

}  // namespace sluice::detail::lua
