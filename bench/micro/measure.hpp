#pragma once

#include "subject.hpp"

namespace sluice::bench {

/// Registers "VERDICT/NAME/threads:N" for one thread and, if the case allows, up to the core count.
/// Every run sets the counter `ns`: the time that passes for each call, all threads together. With
/// several threads it also sets `share`, the part of the calls that the slowest thread made, and
/// `p99` and `p99.9`, of a single call in nanoseconds. `wrong` counts the calls with the other
/// verdict.
void register_case(const Case& timed);

}  // namespace sluice::bench
