#pragma once

#include <string_view>

namespace sluice::detail::lua {

inline constexpr std::string_view storage = R"lua(
local HEADER, GENERATION_OFFSET, BLOCK_OFFSET = '<c3c26Bddddd', 30, 62

-- Whether another algorithm's state is this limit's own, and not that of one with the same prefix.
local takes_over = ARGV[1]:byte(27) == 1

local function decode_rule(bytes)
  local algorithm, limit, window, option, flag = unpack('<BdddB', bytes)
  return {
    bytes = bytes, algorithm = algorithm, limit = limit, window = window, option = option,
    flag = flag == 1, is_sliding_window = flag == 2, capacity = false,
  }
end

-- Puts a state under a rule and its algorithm's functions. It returns that algorithm's `load`, and
-- whether the value can be long.
local function bind(state, rule, call_rule)
  local load_rest, can_be_long, option_is_capacity
  load_rest, state.encode, state.used, state.wait, state.charge, state.refund, state.adopt,
    state.move_back, can_be_long, option_is_capacity = algorithms[rule.algorithm](call_rule)
  state.rule, rule.capacity = rule, option_is_capacity and rule.option or rule.limit
  return load_rest, can_be_long
end

-- A key's state with its algorithm's functions and the rule that it is under; or nil, and why its
-- value cannot be read. The generation tells a state from earlier ones of the same key, whose
-- permits it must not honour.
--
-- If the key holds another scope's state, or another algorithm's that is not to be taken over, the
-- result is the side key's, and its `main` tells of the key itself. A block of that scope is there,
-- so it holds for every algorithm.
local function load(key, rule, bytes, main)
  local generation, side_key = rule.generation, rule.side_key
  -- With more than 16 fields it has room for 32, so it never has to grow.
  local state = {
    encode = false, used = false, wait = false, charge = false, refund = false, adopt = false,
    move_back = false, key = key, main = main, rule = rule,
    is_long = false, is_changed = false, new_rule = false,
    postponed = 0, generation = generation, serial = 0, earliest = 0, latest = 0, blocked_until = 0,
  }
  local load_rest, can_be_long = bind(state, rule, rule)
  -- Of a value that can be long only the start is read, which does not tell an empty one from none.
  if bytes == nil then
    bytes = can_be_long and call('GETRANGE', key, '0', '1023') or call('GET', key)
  end
  if not bytes or bytes == '' and call('EXISTS', key) == 0 then
    if not main and side_key and call('EXISTS', side_key) == 1 then
      -- The other algorithm's state has expired, so this one's takes its place.
      call('RENAME', side_key, key)
      return load(key, rule)
    end
    load_rest(state)
    return state
  end
  local first, second, version, algorithm = bytes:byte(1, 4)
  if first ~= 115 or second ~= 108 or not algorithm then
    return nil, 'a value that sluice did not write'
  end
  if version ~= FORMAT:byte(3) then return nil, 'unknown format version ' .. version end
  if #bytes < HEADER_SIZE then return nil, CUT_SHORT end
  local scope = unpack('<d', bytes, GENERATION_OFFSET + 1)
  if min(scope, generation) >= SCOPED and scope - scope % 2 ^ 32 ~= generation - generation % 2 ^ 32
  then
    if side_key and not main then
      return load(side_key, rule, nil, {is_of_other_scope = true})
    end
    load_rest(state)
    return state
  end
  local _, stored_rule, at
  _, stored_rule, state.postponed, state.generation, state.serial, state.earliest, state.latest,
    state.blocked_until, at = unpack(HEADER, bytes)
  if algorithm ~= rule.algorithm then
    if main then return nil, 'a value that sluice did not write' end
    if not side_key then return nil, "another algorithm's state, and its slot is being moved" end
    if not takes_over or not algorithms[algorithm] or call('EXISTS', side_key) == 1 then
      -- A state that was never charged is all zeros: its key only holds a block.
      local is_charged = bytes:find('[^%z]', at) ~= nil
      return load(side_key, rule, nil,
        {key = key, blocked_until = state.blocked_until, is_charged = is_charged})
    end
  end
  if stored_rule ~= rule.bytes then load_rest = bind(state, decode_rule(stored_rule), rule) end
  state.is_long = #bytes >= FIRST_READ
  if not pcall(load_rest, state, bytes, at) then return nil, CUT_SHORT end
  return state
end

-- A key lives until its state is fresh, rounded up to a millisecond.
local function expiry_of(lifetime)
  return string.format('%.0f', math.ceil(lifetime / 1000) + margin)
end

-- No write leaves a key without an expiry: only a key that has one is patched.
local function save(state, lifetime)
  if takes_over and state.main and state.main.key then
    -- If the side key went first, the other's usage would be taken over again.
    lifetime = max(lifetime, 1000 * call('PTTL', state.main.key) + 1000)
  end
  if lifetime == 0 then return call('DEL', state.key) end
  local bytes, patches = state.encode(state)
  bytes = pack(HEADER, FORMAT, state.rule.bytes, state.postponed, state.generation,
    state.serial, state.earliest, state.latest, state.blocked_until) .. bytes
  if not patches then return call('SET', state.key, bytes, 'PX', expiry_of(lifetime)) end
  for offset, patch in pairs(patches) do call('SETRANGE', state.key, #bytes + offset, patch) end
  call('SETRANGE', state.key, '0', bytes)
  call('PEXPIRE', state.key, expiry_of(lifetime))
end

-- Writes a block into a key of another algorithm, and leaves the rest of it as it is.
local function save_block(main)
  call('SETRANGE', main.key, BLOCK_OFFSET, pack('<d', main.blocked_until))
  local expiry = expiry_of(main.blocked_until - reading)
  if call('PTTL', main.key) < tonumber(expiry) then call('PEXPIRE', main.key, expiry) end
end
)lua";

}  // namespace sluice::detail::lua
