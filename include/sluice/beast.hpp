#pragma once

// The HTTP middleware for Boost.Beast. CMake target: sluice::beast.

#include <sluice/base/needs_cpp20.hpp>

#include <sluice/adapters/beast_middleware.hpp>
#include <sluice/http.hpp>
#include <sluice/keyed_limiter.hpp>
