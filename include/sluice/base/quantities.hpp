#pragma once

#include <chrono>
#include <cstdint>

// The two types that all arithmetic is done in. <sluice/types/units.hpp> makes them public.
namespace sluice::detail {

using Duration = std::chrono::nanoseconds;
using Cost = std::int64_t;

}  // namespace sluice::detail
