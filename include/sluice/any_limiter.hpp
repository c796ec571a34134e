#pragma once

// A handle to any limiter with string keys.

#include <sluice/keyed/any_limiter.hpp>
