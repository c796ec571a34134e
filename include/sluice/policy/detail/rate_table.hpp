#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include <sluice/decision.hpp>
#include <sluice/policy/config.hpp>
#include <sluice/units.hpp>

namespace sluice::detail {

/// The keys of one of a policy's rates. A store makes all of a policy's tables, so it knows their
/// type.
class RateTable {
 public:
  RateTable() = default;
  RateTable(const RateTable&) = delete;
  RateTable& operator=(const RateTable&) = delete;
  virtual ~RateTable() = default;

  virtual Decision peek(std::string_view key, Cost cost) = 0;
  virtual bool reset(std::string_view key) = 0;
  [[nodiscard]] virtual std::optional<std::size_t> size() = 0;
};

inline bool have_same_table_options(const PolicyLimit& one, const PolicyLimit& other) noexcept {
  return one.max_keys == other.max_keys && one.when_full == other.when_full &&
         one.keep_idle == other.keep_idle;
}

}  // namespace sluice::detail
