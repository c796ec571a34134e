#pragma once

#include <string>
#include <string_view>

#include <sluice/redis/detail/lua/common.hpp>
#include <sluice/redis/detail/lua/fixed_window.hpp>
#include <sluice/redis/detail/lua/history.hpp>
#include <sluice/redis/detail/lua/operations.hpp>
#include <sluice/redis/detail/lua/ring_window.hpp>
#include <sluice/redis/detail/lua/sliding_log.hpp>
#include <sluice/redis/detail/lua/storage.hpp>
#include <sluice/redis/detail/lua/token_bucket.hpp>
#include <sluice/redis/detail/lua/weighted_window.hpp>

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
