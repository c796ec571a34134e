#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <sluice/algorithm/alignment.hpp>
#include <sluice/types/any_duration.hpp>
#include <sluice/types/rate.hpp>
#include <sluice/types/units.hpp>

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

/// The part of an `Identity` for an algorithm that is made from a rate alone.
template <class A>
struct MadeFromRate {
  static constexpr A make(std::string_view /*name*/, Rate rate,
                          const AnyAlgorithmOptions& /*options*/) {
    return {rate};
  }
  static constexpr StoredOptions stored_options(const A& /*rule*/) { return {}; }
  static constexpr A restore(Rate rate, const StoredOptions& /*stored*/) { return {rate}; }
};

/// The same for one that also takes `WindowOptions`.
template <class A>
struct MadeFromWindow {
  static constexpr A make(std::string_view /*name*/, Rate rate,
                          const AnyAlgorithmOptions& options) {
    return {rate, {options.alignment, options.offset}};
  }
  static constexpr StoredOptions stored_options(const A& rule) {
    return {0, phase(rule.options().offset.get(), rule.window()), rule.is_aligned_to_clock()};
  }
  static constexpr A restore(Rate rate, const StoredOptions& stored) {
    return {rate, {stored.flag ? Alignment::clock : Alignment::first_admission, stored.offset}};
  }
};

}  // namespace detail
}  // namespace sluice
