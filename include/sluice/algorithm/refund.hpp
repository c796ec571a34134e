#pragma once

#include <sluice/base/wide.hpp>
#include <sluice/types/units.hpp>

namespace sluice {

/// An unsigned number of 128 bits. A cost of 1 is as many drops as the window has nanoseconds.
using Drops = detail::Wide;

/// A part of an earlier charge to give back. Charges expire in the order in which they were made,
/// so what came after one tells where it lies, even once a new rule has moved its window.
struct Refund {
  Cost cost;
  /// The cost charged since, less what of that was given back.
  Cost newer;
  /// For a bucket: the drops that it would hold more by now, had `cost` never been taken.
  Drops drops;
};

}  // namespace sluice
