#pragma once

// One limit for all processes of a machine. It needs Linux.

#include <sluice/base/needs_cpp20.hpp>

#include <sluice/mapped/mapped_limiter.hpp>
