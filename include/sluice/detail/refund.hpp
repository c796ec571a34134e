#pragma once

#include <sluice/detail/wide.hpp>
#include <sluice/units.hpp>

namespace sluice::detail {

/// A part of an earlier charge to give back. Charges expire in the order in which they were made,
/// so what came after one tells where it lies, even once a new rule has moved its window.
struct Refund {
  Cost cost;
  /// The cost charged since, less what of that was given back.
  Cost newer;
  /// For a bucket: the drops that it would hold more by now, had `cost` never been taken.
  Wide drops;
};

/// The depth of an algorithm that does not refill, and so never bounds a refund.
inline constexpr Wide bottomless = Wide{0} - 1;

}  // namespace sluice::detail
