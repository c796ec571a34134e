#pragma once

// One limit. It is quicker to compile than <sluice/sluice.hpp>.

#include <sluice/core/rate_limiter.hpp>
