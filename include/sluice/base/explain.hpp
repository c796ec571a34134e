#pragma once

namespace sluice::detail {

/// The condition of a concept, with what to do if it fails. Compilers quote the expression that was
/// false, so the advice reaches the error, and `requires` still tells the truth.
constexpr bool holds_or_explain(bool condition, const char* /*advice*/) noexcept {
  return condition;
}

/// The constraint of a deleted function, which gets its text into the error in the same way.
constexpr bool advice(const char* /*text*/) noexcept {
  return true;
}

}  // namespace sluice::detail
