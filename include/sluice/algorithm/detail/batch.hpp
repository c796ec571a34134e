#pragma once

#include <sluice/types/units.hpp>

namespace sluice::detail {

/// Calls that a state can take as one. Any that cost at most `room` together and come before `end`
/// are all admitted, and leave the state as one `charge` of their sum at the newest time would.
struct Batch {
  Cost room = 0;
  Duration end{};
};

}  // namespace sluice::detail
