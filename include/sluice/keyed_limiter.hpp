#pragma once

// A limit for each key.

#include <sluice/base/needs_cpp20.hpp>

#include <sluice/keyed/keyed_limiter.hpp>
