#pragma once

#include <string_view>

namespace sluice::detail::lua {

/// An algorithm in Lua: the body of a function of `call_rule`, so that a call pays only for making
/// the functions of the algorithms that it uses. It returns, in this order:
/// - `load(state, bytes, at)` and `encode(state)`, which read and write its part of a key's value.
/// - `used`, `wait`, `charge`, `refund`, `adopt` and `move_back`, which take a rule, a state and a
///   time, as in C++. `charge` returns the serial number by which a permit finds that charge again.
/// - Optionally, whether the value can be too long to read whole, and whether the rule's option is
///   its capacity.
///
/// If its windows vary, `load` sets `state.window_at`, a function of a rule, a state and a time.
template <class A>
inline constexpr std::string_view source{};

/// What every call runs first. It makes no function and no table, since those take time.
inline constexpr std::string_view prologue = R"lua(
-- Times are microseconds. Every number is a whole one below 2^53, so a double holds it exactly.
local call, pack, unpack = redis.call, struct.pack, struct.unpack

-- Usage past the limit, and a bucket's debt in microseconds, saturate here.
local MOST = 2 ^ 51

-- Each limit is one string: a header, then its algorithm's state. See docs/stored-formats.md.
local FORMAT, HEADER_SIZE, FIRST_READ = 'sl\1', 70, 1024

-- A generation from this on has a scope above its low 32 bits. Scopes count apart.
local SCOPED = 2 ^ 52

-- A bucket's charge that is no permit has this for its serial number, plus when the bucket was then
-- to be full.
local UNMARKED = 2 ^ 52

-- A log has an entry for each time of admission until it has this many.
local MOST_EXACT_ENTRIES = 50000

-- A sliding window's admissions can share an entry once it has this many, and it never has more
-- than the second number. SlidingWindow in the C++ says how.
local WINDOW_EXACT_ENTRIES, WINDOW_MOST_ENTRIES = 100, 250

-- A key that was written further ahead of the clock than this is moved back.
local LONGEST_RACE = 1000000

-- ARGV has the call, then for each limit its rule and its costs. KEYS has each limit's key, and may
-- go on with each one's side key, and then with each one's former name. A call counts in the side
-- key where the key holds another limit's state. What a former name holds moves to the key.
local PEEK, ACQUIRE, UP_TO, RESERVE, CHARGE, SETTLE, BLOCK, RESET, LEASE = 0, 1, 2, 3, 4, 5, 6, 7, 8
local TOGETHER = 9
local operation, reading, margin, block_length, follows_clock = unpack('<BdddB', ARGV[1])
local limit_count = #ARGV - 1
if operation == RESET then
  for _, key in ipairs(KEYS) do call('DEL', key) end
  return ''
end
if reading < 0 then
  local time = call('TIME')
  reading = time[1] * 1000000 + time[2]
end
for index = 1, #KEYS - 2 * limit_count do
  local key, former = KEYS[index], KEYS[2 * limit_count + index]
  if call('EXISTS', key) == 0 and call('EXISTS', former) == 1 then call('RENAME', former, key) end
end
)lua";

inline constexpr std::string_view common = R"lua(
local fmod, min, max = math.fmod, math.min, math.max

local CUT_SHORT = 'a value that is cut short'

-- Where a limit's argument has the boundaries, if its algorithm takes any.
local BOUNDARIES_AT = 75

-- The quotient and remainder of (a * b + extra) / divisor. The quotient saturates.
local function divide(a, b, extra, divisor)
  local dividend = a * b + extra
  if dividend < 2 ^ 53 then
    local rest = fmod(dividend, divisor)
    return (dividend - rest) / divisor, rest
  end
  if dividend / divisor >= 2 * MOST then return 2 * MOST, 0 end
  -- The product is too large to be exact, so add up a's doublings, each already divided.
  local quotient, rest = divide(0, 0, extra, divisor)
  local step, step_rest = divide(0, 0, a, divisor)
  while b > 0 do
    local bit = b % 2
    quotient, rest = quotient + bit * step, rest + bit * step_rest
    if rest >= divisor then quotient, rest = quotient + 1, rest - divisor end
    b, step, step_rest = (b - bit) / 2, 2 * step, 2 * step_rest
    if step_rest >= divisor then step, step_rest = step + 1, step_rest - divisor end
  end
  return quotient, rest
end

-- The start of a fixed or weighted window that an admission opens. Its rule's flag says that it is
-- aligned to the clock, and its option is the offset.
local function window_start(rule, now)
  if not rule.flag then return now end
  return now - fmod(now + rule.window - rule.option, rule.window)
end

-- Where a window's start lies once the clock is set back. One that is aligned stays so.
local function start_moved_back(rule, start, from, to)
  if not rule.flag then return start - (from - to) end
  return start > to and window_start(rule, to) or start
end

local function has_same_windows(rule, old)
  return rule.window == old.window and rule.option == old.option and rule.flag == old.flag
end
)lua";

}  // namespace sluice::detail::lua
