#pragma once

// A limit for each key.

#include <sluice/keyed/keyed_limiter.hpp>
