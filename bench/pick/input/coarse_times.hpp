#pragma once

#include "pick/traffic/traffic.hpp"

namespace sluice::pick {

/// Adds a warning if the log's times are all multiples of a step over a tenth of the window.
void warn_of_coarse_times(Traffic& traffic, Duration window);

}  // namespace sluice::pick
