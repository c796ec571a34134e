#pragma once

#include <utility>

#include <sluice/base/compiler.hpp>
#include <sluice/types/decision.hpp>
#include <sluice/types/units.hpp>

namespace sluice {
namespace detail {

/// The count that a slot's units go back to.
class SlotOwner {
 public:
  virtual void release(Cost units) noexcept = 0;

 protected:
  ~SlotOwner() = default;
};

struct SlotAccess;

}  // namespace detail

/// A place among the calls in flight, or the denial of one. Dropping it frees the place, on any
/// thread. It may outlive its limiter.
class [[nodiscard]] Slot {
 public:
  /// Not admitted.
  Slot() = default;

  Slot(Slot&& other) noexcept
      : decision_{std::exchange(other.decision_, {})},
        owner_{std::exchange(other.owner_, nullptr)},
        units_{other.units_} {}

  Slot& operator=(Slot&& other) noexcept {
    Slot taken{std::move(other)};
    std::swap(decision_, taken.decision_);
    std::swap(owner_, taken.owner_);
    std::swap(units_, taken.units_);
    return *this;
  }

  SLUICE_INLINE ~Slot() { release(); }

  /// Whether the call was admitted.
  explicit operator bool() const& noexcept { return decision_.allowed; }
  /// `if (limiter.try_enter()) work();` would free the place before the work, and limit nothing.
  explicit operator bool() const&& = delete;  // keep the slot: if (auto slot = limiter.try_enter())

  /// Why, and how many units were left. Nobody knows when a call in flight will end, so where
  /// waiting can help, `retry_after` is only advice: one second.
  [[nodiscard]] Decision decision() const noexcept { return decision_; }

  /// What it holds: 0 if it was denied or has been released.
  [[nodiscard]] Cost units() const noexcept { return owner_ != nullptr ? units_ : 0; }

  /// Frees the place now. A second call does nothing.
  SLUICE_INLINE void release() noexcept {
    if (owner_ != nullptr) std::exchange(owner_, nullptr)->release(units_);
  }

 private:
  friend detail::SlotAccess;

  Slot(const Decision& decision, detail::SlotOwner* owner, Cost units) noexcept
      : decision_{decision}, owner_{owner}, units_{units} {}

  Decision decision_;
  detail::SlotOwner* owner_ = nullptr;
  Cost units_ = 0;
};

}  // namespace sluice
