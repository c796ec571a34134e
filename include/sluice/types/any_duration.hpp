#pragma once

#include <sluice/base/saturate.hpp>
#include <sluice/types/units.hpp>

namespace sluice {

/// The type of a duration in an options struct: it takes any duration, and saturates.
class AnyDuration {
 public:
  constexpr AnyDuration() noexcept = default;

  template <ChronoDuration D>
  constexpr AnyDuration(D value) noexcept : value_{detail::to_duration(value)} {}

  [[nodiscard]] constexpr Duration get() const noexcept { return value_; }

  friend constexpr bool operator==(AnyDuration, AnyDuration) noexcept = default;

 private:
  Duration value_{};
};

}  // namespace sluice
