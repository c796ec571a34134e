#pragma once

#include <sluice/base/needs_cpp20.hpp>

#include <functional>
#include <memory>

#include <sluice/policy.hpp>
#include <sluice/policy/detail/redis_store.hpp>
#include <sluice/redis/redis_client.hpp>
#include <sluice/redis/redis_client_options.hpp>
#include <sluice/redis/script_runner.hpp>

namespace sluice {

/// For `PolicyOptions::redis`. It does nothing unless the policy's store is a Redis URL. `on_error`
/// is as in `RedisLimiterOptions`, and runs on a thread of the client or inside a check.
[[nodiscard]] inline detail::StoreMaker redis_store(
    const RedisClientOptions& client_options = {},
    const std::function<void(const RedisError&)>& on_error = nullptr) {
  return [client_options, on_error](const PolicyConfig& config, const detail::TimeFunction& now) {
    return std::make_unique<detail::RedisPolicyStore>(
        RedisClient{config.store, client_options},
        RedisLimiterOptions<AnyAlgorithm>{
            .prefix = config.prefix, .on_error = on_error, .now = now});
  };
}

}  // namespace sluice
