#pragma once

// `Rate` alone, for a header that only passes one on.

#include <sluice/base/needs_cpp20.hpp>

#include <sluice/types/rate.hpp>
