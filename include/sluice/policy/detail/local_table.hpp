#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include <sluice/decision.hpp>
#include <sluice/permit.hpp>
#include <sluice/policy/detail/rate_table.hpp>
#include <sluice/units.hpp>

namespace sluice::detail {

/// A `RateTable` on this machine, whose calls are cheap enough to make one after the other.
class LocalTable : public RateTable {
 public:
  /// The verdict of `peek`, for less work.
  virtual bool has_room(std::string_view key, Cost cost) = 0;
  /// It writes the decision in place: copying one just after it was written stalls the processor.
  virtual void acquire(std::string_view key, Cost cost, Decision& decision) = 0;
  virtual Permit<> reserve(std::string_view key, Cost cost) = 0;
  virtual bool block_for(std::string_view key, Duration length) = 0;
};

/// The calls of `Base`, which is or extends `LocalTable`, on a limiter.
template <class L, class Base = LocalTable>
class LocalTableOf : public Base {
 public:
  template <class... Arguments>
  explicit LocalTableOf(const Arguments&... arguments) : limiter_{arguments...} {}

  Decision peek(std::string_view key, Cost cost) final { return limiter_.peek(key, cost); }

  bool has_room(std::string_view key, Cost cost) final {
    return cost >= 0 && limiter_.remaining(key) >= cost;
  }

  void acquire(std::string_view key, Cost cost, Decision& decision) final {
    decision = limiter_.try_acquire(key, cost);
  }

  Permit<> reserve(std::string_view key, Cost cost) final {
    return limiter_.try_reserve(key, cost);
  }

  bool block_for(std::string_view key, Duration length) final {
    return limiter_.block_for(key, length);
  }

  bool reset(std::string_view key) final {
    limiter_.reset(key);
    return true;
  }

  std::optional<std::size_t> size() final { return limiter_.size(); }

 protected:
  L limiter_;
};

}  // namespace sluice::detail
