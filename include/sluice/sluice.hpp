#pragma once

// All of sluice that needs only the standard library, except <sluice/upstream.hpp>.

#include <sluice/base/needs_cpp20.hpp>

#include <sluice/algorithm/all_of.hpp>
#include <sluice/algorithm/any_algorithm.hpp>
#include <sluice/base/compiler.hpp>
#include <sluice/clock/coarse_clock.hpp>
#include <sluice/clock/fast_clock.hpp>
#include <sluice/clock/manual_clock.hpp>
#include <sluice/concurrency/concurrency_limiter.hpp>
#include <sluice/core/leased_limiter.hpp>
#include <sluice/core/rate_limiter.hpp>
#include <sluice/core/try_acquire_all.hpp>
#include <sluice/keyed/any_limiter.hpp>
#include <sluice/keyed/for_key.hpp>
#include <sluice/keyed/keyed_limiter.hpp>
#include <sluice/lock/spin_lock.hpp>
#include <sluice/version.hpp>

#if SLUICE_HAS_THROTTLE
#include <sluice/waiting/throttle.hpp>
#endif
