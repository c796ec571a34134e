#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <utility>

#include <sluice/decision.hpp>
#include <sluice/permit.hpp>
#include <sluice/policy/config.hpp>
#include <sluice/units.hpp>

namespace sluice::detail {

/// The keys of one of a policy's rates: the few calls of a keyed limiter that a policy makes.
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

template <class L>
class RateTableOf final : public RateTable {
 public:
  template <class... Arguments>
  explicit RateTableOf(Arguments&&... arguments) : limiter{std::forward<Arguments>(arguments)...} {}

  /// A store makes all of a policy's tables, so it knows their type.
  static L& limiter_of(RateTable& table) noexcept {
    return static_cast<RateTableOf&>(table).limiter;
  }

  Decision peek(std::string_view key, Cost cost) override { return limiter.peek(key, cost); }

  bool reset(std::string_view key) override {
    if constexpr (requires { !limiter.reset(key); }) {
      return limiter.reset(key);
    } else {
      limiter.reset(key);
      return true;
    }
  }

  std::optional<std::size_t> size() override {
    if constexpr (requires { limiter.size(); }) {
      return limiter.size();
    } else {
      return std::nullopt;
    }
  }

  L limiter;
};

inline bool have_same_table_options(const PolicyLimit& one, const PolicyLimit& other) noexcept {
  return one.max_keys == other.max_keys && one.when_full == other.when_full &&
         one.keep_idle == other.keep_idle;
}

}  // namespace sluice::detail
