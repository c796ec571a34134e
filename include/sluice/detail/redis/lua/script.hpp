#pragma once

#include <string>
#include <string_view>

#include <sluice/detail/redis/lua/common.hpp>
#include <sluice/detail/redis/lua/fixed_window.hpp>
#include <sluice/detail/redis/lua/history.hpp>
#include <sluice/detail/redis/lua/operations.hpp>
#include <sluice/detail/redis/lua/ring_window.hpp>
#include <sluice/detail/redis/lua/sliding_log.hpp>
#include <sluice/detail/redis/lua/storage.hpp>
#include <sluice/detail/redis/lua/token_bucket.hpp>
#include <sluice/detail/redis/lua/weighted_window.hpp>

namespace sluice::detail::lua {

/// The parts as one script, so that one call can serve limits of different algorithms.
inline std::string script() {
  std::string source;
  for (const std::string_view part : {common, history, fixed_window, sliding_log, ring_window,
                                      weighted_window, token_bucket, storage, operations}) {
    source.append(part);
  }
  return source;
}

}  // namespace sluice::detail::lua
