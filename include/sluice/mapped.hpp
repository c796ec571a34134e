#pragma once

// One limit for all processes of a machine. It needs Linux.

#include <sluice/mapped/mapped_limiter.hpp>
