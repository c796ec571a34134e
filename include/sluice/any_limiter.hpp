#pragma once

// A handle to any limiter with string keys.

#include <sluice/base/needs_cpp20.hpp>

#include <sluice/keyed/any_limiter.hpp>
