#pragma once

#include <csetjmp>
#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "support/stepping_limiter.hpp"
#include "support/stepping_word.hpp"

namespace sluice::testing {

/// Runs a stepping limiter's calls, whole or step by step.
///
/// A call depends on nothing but the answers to its steps. So a stopped thread needs no stack: it
/// is the list of answers so far, and is resumed by running the call again on that list.
class SteppingMachine final : Machine {
 public:
  /// Where a call stands after some answers: before a step, or at its end.
  struct Position {
    std::optional<Step> next{};
    Decision result{};
    /// Whether it tried to write after it last read the clock.
    bool has_written = false;
  };

  explicit SteppingMachine(const AnyAlgorithm& algorithm)
      : limiter_{make_stepping_limiter(algorithm)} {}

  [[nodiscard]] Memory& memory() { return memory_; }

  /// The whole call, alone, on `memory()`.
  Decision run(const Call& call) { return limiter_->run(call); }

  /// Touches no memory.
  Position replay(const Call& call, const std::vector<Bits>& answers) {
    answers_ = &answers;
    answered_ = 0;
    written_at_reading_ = -1;
    position_ = {};
    // The calls are noexcept, so no exception could leave them. Their frames have no destructors.
    if (setjmp(stop_) == 0) position_.result = limiter_->run(call);
    position_.has_written = written_at_reading_ == limiter_->readings();
    answers_ = nullptr;
    return position_;
  }

 private:
  std::size_t add_word(Bits initial) override {
    memory_.push_back(initial);
    return memory_.size() - 1;
  }

  Bits take(const Step& step) override {
    if (answers_ == nullptr) return step.apply_to(memory_);
    if (answered_ == answers_->size()) {
      position_.next = step;
      std::longjmp(stop_, 1);
    }
    if (step.kind == Step::Kind::exchange) written_at_reading_ = limiter_->readings();
    return (*answers_)[answered_++];
  }

  Memory memory_;
  std::unique_ptr<ScriptedLimiter> limiter_;
  const std::vector<Bits>* answers_ = nullptr;
  std::size_t answered_ = 0;
  int written_at_reading_ = -1;
  Position position_;
  std::jmp_buf stop_{};
};

}  // namespace sluice::testing
