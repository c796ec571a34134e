#pragma once

// One limit across processes. It needs hiredis: link the CMake target sluice::redis.

#include <sluice/base/needs_cpp20.hpp>

#include <sluice/redis/redis_client.hpp>
#include <sluice/redis/redis_client_options.hpp>
#include <sluice/redis/redis_limiter.hpp>
#include <sluice/redis/redis_limiter_options.hpp>
#include <sluice/redis/script_runner.hpp>
#include <sluice/sluice.hpp>
