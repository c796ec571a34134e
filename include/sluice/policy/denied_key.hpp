#pragma once

#include <sluice/base/needs_cpp20.hpp>

#include <cstdint>
#include <string>

#include <sluice/policy/attributes.hpp>
#include <sluice/types/units.hpp>

namespace sluice {

/// A row of `Policy::most_denied`.
struct DeniedKey {
  /// Those of the limit's `per`, cut after 512 bytes in all. As they are, they name this very key
  /// to `peek`, `reset` and `block`.
  Attributes attributes;
  /// Its denials in the last five minutes. A few of its first may be missing.
  std::uint64_t denied = 0;
  /// The wait of a request that it made now.
  Duration retry_after{};
  /// As in `AppliedLimit`. It tells apart rows whose attributes were cut to the same texts.
  std::string key{};
};

}  // namespace sluice
