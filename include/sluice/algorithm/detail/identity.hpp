#pragma once

#include <cstdint>
#include <optional>

#include <sluice/algorithm/alignment.hpp>
#include <sluice/any_duration.hpp>
#include <sluice/units.hpp>

// What an algorithm needs to be chosen by name and to be stored. See `NamedAlgorithm`.
namespace sluice {

/// Each of these options goes to the algorithms that have it, and the others ignore it, so a
/// config file can change the name alone.
struct AnyAlgorithmOptions {
  Alignment alignment = Alignment::first_admission;
  AnyDuration offset{};
  std::int64_t buckets = 20;
  std::optional<Cost> burst{};
};

namespace detail {

/// A rule's options as a store records them beside its rate: a count or an offset, and a flag.
struct StoredOptions {
  Cost count = 0;
  Duration offset{};
  bool flag = false;

  friend constexpr bool operator==(const StoredOptions&, const StoredOptions&) noexcept = default;
};

constexpr StoredOptions stored_options(const WindowOptions& options, Duration window) noexcept {
  return {0, phase(options.offset.get(), window), options.alignment == Alignment::clock};
}

constexpr WindowOptions window_options(const StoredOptions& stored) noexcept {
  return {stored.flag ? Alignment::clock : Alignment::first_admission, stored.offset};
}

}  // namespace detail
}  // namespace sluice
