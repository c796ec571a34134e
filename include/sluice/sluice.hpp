#pragma once

// All of sluice that needs only the standard library.

#include <sluice/algorithm/algorithm.hpp>
#include <sluice/algorithm/all_of.hpp>
#include <sluice/algorithm/any_algorithm.hpp>
#include <sluice/algorithm/calendar_window.hpp>
#include <sluice/algorithm/fixed_window.hpp>
#include <sluice/algorithm/ring_window.hpp>
#include <sluice/algorithm/sliding_log.hpp>
#include <sluice/algorithm/sliding_window.hpp>
#include <sluice/algorithm/token_bucket.hpp>
#include <sluice/algorithm/weighted_window.hpp>
#include <sluice/any_duration.hpp>
#include <sluice/any_limiter.hpp>
#include <sluice/clock/clock.hpp>
#include <sluice/clock/coarse_clock.hpp>
#include <sluice/clock/fast_clock.hpp>
#include <sluice/clock/manual_clock.hpp>
#include <sluice/clock/steady_clock.hpp>
#include <sluice/clock/system_clock.hpp>
#include <sluice/concurrency_limiter.hpp>
#include <sluice/costs.hpp>
#include <sluice/decision.hpp>
#include <sluice/detail/base/compiler.hpp>
#include <sluice/for_key.hpp>
#include <sluice/keyed_limiter.hpp>
#include <sluice/keyed_limiter_options.hpp>
#include <sluice/leased_limiter.hpp>
#include <sluice/limiter.hpp>
#include <sluice/lock/atomic.hpp>
#include <sluice/lock/lock.hpp>
#include <sluice/lock/mutex.hpp>
#include <sluice/lock/no_lock.hpp>
#include <sluice/lock/spin_lock.hpp>
#include <sluice/permit.hpp>
#include <sluice/rate.hpp>
#include <sluice/rate_limiter.hpp>
#include <sluice/seeded_hash.hpp>
#include <sluice/slot.hpp>
#include <sluice/try_acquire_all.hpp>
#include <sluice/units.hpp>
#include <sluice/version.hpp>

#if SLUICE_HAS_THROTTLE
#include <sluice/throttle.hpp>
#endif
