#pragma once

#include <string_view>

#include <sluice/algorithm/ring_window.hpp>
#include <sluice/redis/detail/lua/common.hpp>
#include <sluice/redis/detail/lua/history.hpp>
#include <sluice/redis/detail/lua/plain_admission.hpp>

namespace sluice::detail::lua {

template <>
inline constexpr std::string_view source<RingWindow> = R"lua(
-- The rule's option is the number of buckets, and its flag says that it is strict. A sliding window
-- is a ring with a bucket for each microsecond.
local function lifetime(rule) return rule.flag and rule.window + 1 or rule.window end

-- The first microsecond of the bucket that holds `time`, or of one so many later.
local function edge(rule, time, later)
  if rule.is_sliding_window then return time + later end
  local into, buckets = time % rule.window, rule.option
  local bucket = divide(into, buckets, 0, rule.window) + later
  return time - into + divide(bucket, rule.window, buckets - 1, buckets)
end

local function last_of(rule, time) return edge(rule, time, 1) - 1 end

local function stamp_of(rule, time)
  return rule.flag and last_of(rule, time) or edge(rule, time, 0)
end

-- On other buckets an entry is taken to be as late as it can have been, so none is freed early.
local function restamp(rule, now, old, stamp, newest)
  local present = max(now, edge(old, newest, 0))
  local oldest = last_of(rule, present) - lifetime(rule) + 1
  return max(stamp_of(rule, min(last_of(old, stamp), present)), oldest)
end

return history(lifetime, stamp_of, last_of, restamp, call_rule.option > 20)
)lua";

template <>
inline constexpr PlainForm plain_form<RingWindow>{R"lua(
local stamp, lifetime = now, window
if flag ~= 2 then
  if window * option > 2 * MOST then break end
  local into = now % window
  local bucket = into * option
  bucket = (bucket - bucket % window) / window
  -- A strict ring stamps the microsecond before the next bucket's first.
  local edge = (bucket + flag) * window + option - 1
  stamp, lifetime = now - into + (edge - edge % option) / option - flag, window + flag
end
)lua",
                                                  plain_history, "option > 20"};

}  // namespace sluice::detail::lua
