#pragma once

// One limit. It is quicker to compile than <sluice/sluice.hpp>.

#include <sluice/base/needs_cpp20.hpp>

#include <sluice/core/rate_limiter.hpp>
