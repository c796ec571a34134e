#pragma once

// `Rate` alone, for a header that only passes one on.

#include <sluice/types/rate.hpp>
