#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <type_traits>

#include <sluice/policy/config.hpp>
#include <sluice/types/decision.hpp>
#include <sluice/types/units.hpp>

namespace sluice::detail {

/// The keys of one of a policy's rates. These are the operator's calls. A store makes all of a
/// policy's tables, so a check goes straight to the limiter, by its own type.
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
  explicit RateTableOf(const Arguments&... arguments) : limiter_{arguments...} {}

  /// The table is of this type.
  static L& limiter_in(RateTable& table) noexcept {
    return static_cast<RateTableOf&>(table).limiter_;
  }

  Decision peek(std::string_view key, Cost cost) override { return limiter_.peek(key, cost); }

  bool reset(std::string_view key) override {
    if constexpr (std::is_void_v<decltype(limiter_.reset(key))>) {
      limiter_.reset(key);
      return true;
    } else {
      return limiter_.reset(key);
    }
  }

  std::optional<std::size_t> size() override {
    if constexpr (requires { limiter_.size(); }) return limiter_.size();
    return std::nullopt;
  }

 private:
  L limiter_;
};

inline bool have_same_table_options(const PolicyLimit& one, const PolicyLimit& other) noexcept {
  return one.max_keys == other.max_keys && one.when_full == other.when_full &&
         one.keep_idle == other.keep_idle;
}

}  // namespace sluice::detail
