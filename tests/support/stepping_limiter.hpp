#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include <sluice/algorithm/any_algorithm.hpp>
#include <sluice/types/decision.hpp>
#include <sluice/types/units.hpp>

namespace sluice::testing {

/// One call of a limiter, with what the clock tells it.
struct Call {
  enum class Kind : std::uint8_t { allow_n, try_acquire, peek, reset };

  Kind kind = Kind::reset;
  Cost cost = 0;
  Duration now{};
  /// What the clock says if the call asks again. By default, the same.
  std::optional<Duration> later{};
};

/// A limiter that takes its calls as data.
class ScriptedLimiter {
 public:
  virtual ~ScriptedLimiter() = default;

  /// `allow_n` sets only `allowed`, and `reset` nothing.
  virtual Decision run(const Call& call) = 0;

  /// How often the latest call has read the clock.
  [[nodiscard]] virtual int readings() const = 0;
};

/// Its words belong to the current `Machine`.
std::unique_ptr<ScriptedLimiter> make_stepping_limiter(const AnyAlgorithm& algorithm);
std::unique_ptr<ScriptedLimiter> make_locked_limiter(const AnyAlgorithm& algorithm);

}  // namespace sluice::testing
