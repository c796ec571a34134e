#pragma once

#include <cstddef>
#include <optional>
#include <stdexcept>

#include <sluice/algorithm/algorithm.hpp>
#include <sluice/keyed/options.hpp>
#include <sluice/types/any_duration.hpp>

namespace sluice {

/// The first four mean what they do in `KeyedLimiterOptions`.
template <LimitAlgorithm A>
struct MappedLimiterOptions {
  /// The file takes room for this many at once, and grows if it was made for fewer.
  std::size_t max_keys = 100'000;
  WhenFull when_full = WhenFull::deny;
  std::optional<A> overflow{};
  AnyDuration keep_idle{};
  /// How many open permits a key remembers, 1 to 1,000. Past that its oldest gets nothing back.
  std::size_t max_permits = 8;
};

/// A file that is not sluice's, is of a later version, or is damaged.
class MappedFileError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace sluice
