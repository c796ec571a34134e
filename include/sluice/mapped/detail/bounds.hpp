#pragma once

#include <sluice/types/units.hpp>

// What a file can hold. A policy is checked against these on any system, so nothing here may need
// Linux.
namespace sluice::detail {

inline constexpr Cost most_mapped_keys = 100'000'000;
inline constexpr Cost largest_mapped_log = 1000;

}  // namespace sluice::detail
