#pragma once

// A policy, and the middleware for Boost.Beast. CMake target: sluice::beast.

#include <sluice/base/needs_cpp20.hpp>

#include <sluice/beast.hpp>
#include <sluice/policy.hpp>
