#pragma once

#include <string_view>

namespace sluice::detail::lua {

inline constexpr std::string_view storage = R"lua(
-- Each limit is one string: a header, then its algorithm's state. docs/redis.md has the layout.
local MAGIC, VERSION, HEADER = 'sl', 1, '<c2Bc26Bddddd'
local HEADER_SIZE, FIRST_READ = 70, 1024

local function decode_rule(bytes)
  local algorithm, limit, window, option, flag = unpack('<BdddB', bytes)
  return {
    bytes = bytes, algorithm = algorithm, limit = limit, window = window, option = option,
    flag = flag == 1, capacity = limit,
  }
end

-- A key's state with its algorithm's functions and the rule that it is under; or nil, and why its
-- value cannot be read. The generation tells a state from earlier ones of the same key, whose
-- permits it must not honour.
local function load(key, rule, generation)
  local load_rest, encode, used, wait, charge, refund, adopt, can_be_long, option_is_capacity =
    algorithms[rule.algorithm](rule)
  if option_is_capacity then rule.capacity = rule.option end
  -- With more than 16 fields it has room for 32, so it never has to grow.
  local state = {
    encode = encode, used = used, wait = wait, charge = charge, refund = refund, adopt = adopt,
    key = key, rule = rule, is_long = false, is_changed = false, new_rule = false,
    postponed = 0, generation = generation, serial = 0, earliest = 0, latest = 0, blocked_until = 0,
  }
  -- Of a value that can be long only the start is read, which does not tell an empty one from none.
  local bytes = can_be_long and call('GETRANGE', key, '0', '1023') or call('GET', key)
  if not bytes or bytes == '' and call('EXISTS', key) == 0 then
    load_rest(state)
    return state
  end
  local first, second, version, algorithm = bytes:byte(1, 4)
  if first ~= 115 or second ~= 108 or not algorithm then
    return nil, 'a value that sluice did not write'
  end
  if version ~= VERSION then return nil, 'unknown format version ' .. version end
  if algorithm ~= rule.algorithm then return nil, 'the state of another algorithm' end
  if #bytes < HEADER_SIZE then return nil, CUT_SHORT end
  local _, stored_rule, at
  _, _, stored_rule, state.postponed, state.generation, state.serial, state.earliest, state.latest,
    state.blocked_until, at = unpack(HEADER, bytes)
  if stored_rule ~= rule.bytes then
    state.rule = decode_rule(stored_rule)
    if option_is_capacity then state.rule.capacity = state.rule.option end
  end
  state.is_long = #bytes >= FIRST_READ
  if not pcall(load_rest, state, bytes, at) then return nil, CUT_SHORT end
  return state
end

-- A key lives until its state is fresh, rounded up to a millisecond. No write leaves it without
-- an expiry: only a key that has one is patched.
local function save(state, lifetime, margin)
  if lifetime == 0 then return call('DEL', state.key) end
  local milliseconds = string.format('%.0f', math.ceil(lifetime / 1000) + margin)
  local bytes, patch, patch_at = state.encode(state)
  bytes = pack(HEADER, MAGIC, VERSION, state.rule.bytes, state.postponed, state.generation,
    state.serial, state.earliest, state.latest, state.blocked_until) .. bytes
  if not patch then return call('SET', state.key, bytes, 'PX', milliseconds) end
  call('SETRANGE', state.key, #bytes + patch_at, patch)
  call('SETRANGE', state.key, '0', bytes)
  call('PEXPIRE', state.key, milliseconds)
end
)lua";

}  // namespace sluice::detail::lua
