#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include <sluice/redis/detail/client/call.hpp>
#include <sluice/redis/detail/client/event_loop.hpp>
#include <sluice/redis/script_runner.hpp>

namespace sluice::detail::redis {

inline bool repeats_a_key(std::span<const CallPtr> calls) {
  std::vector<std::size_t> hashes;
  hashes.reserve(calls.size());
  for (const CallPtr& call : calls) {
    hashes.push_back(std::hash<std::string_view>{}(call->key()));
  }
  std::ranges::sort(hashes);
  return std::ranges::adjacent_find(hashes) != hashes.end();
}

/// Runs the calls together, and appends their replies. False if the store answered none.
inline bool run_slice(EventLoop& loop, const RedisScript& script,
                      std::span<const ScriptCall> inputs, std::vector<ScriptReply>& replies) {
  std::vector<CallPtr> calls;
  calls.reserve(inputs.size());
  for (const ScriptCall& input : inputs) {
    calls.push_back(make_script_call(script, input));
  }
  if (repeats_a_key(calls)) {
    // A call that met NOSCRIPT could be overtaken by a later one on its key.
    const Time start = now();
    for (const CallPtr& call : calls) {
      call->needs_source_since = start;
    }
  }
  loop.run(calls);
  bool has_answer = false;
  for (const CallPtr& call : calls) {
    has_answer |= !call->reply.error || call->reply.error->kind == RedisError::Kind::refused;
    replies.push_back(std::move(call->reply));
  }
  return has_answer;
}

/// Runs a batch in slices, one after the other and each with its own timeout. So a batch of any
/// size is answered, and another caller waits behind one slice at most. Slices grow while they are
/// quick. If one waits out its timeout with no answer, the rest is not sent.
inline std::vector<ScriptReply> run_batch(EventLoop& loop, const RedisScript& script,
                                          std::span<const ScriptCall> inputs, Duration timeout) {
  constexpr std::size_t smallest_slice = 32;
  constexpr std::size_t largest_slice = 2048;
  std::vector<ScriptReply> replies;
  replies.reserve(inputs.size());
  for (std::size_t slice = 128; replies.size() < inputs.size();) {
    const std::span<const ScriptCall> rest = inputs.subspan(replies.size());
    const Time start = now();
    const bool has_answer =
        run_slice(loop, script, rest.first(std::min(slice, rest.size())), replies);
    const Duration taken = now() - start;
    if (!has_answer && taken >= timeout / 2) break;
    if (taken < timeout / 4) slice = std::min(slice * 2, largest_slice);
    if (taken > timeout / 2) slice = std::max(slice / 2, smallest_slice);
  }
  const RedisError not_sent{RedisError::Kind::unreachable,
                            "not sent, since the calls before it in its batch timed out"};
  replies.resize(inputs.size(), {{}, not_sent});
  return replies;
}

}  // namespace sluice::detail::redis
