#include "support/stepping_limiter.hpp"

#include <chrono>
#include <memory>

#include <sluice/rate_limiter.hpp>

#include "support/stepping_word.hpp"

namespace sluice::testing {
namespace {

template <class L>
class Scripted final : public ScriptedLimiter {
 public:
  explicit Scripted(const AnyAlgorithm& algorithm) : limiter_{algorithm, Clock{this}} {}

  Decision run(const Call& call) override {
    call_ = call;
    readings_ = 0;
    switch (call.kind) {
      case Call::Kind::allow_n: return {.allowed = limiter_.allow_n(call.cost)};
      case Call::Kind::try_acquire: return limiter_.try_acquire(call.cost);
      case Call::Kind::peek: return limiter_.peek(call.cost);
      case Call::Kind::reset: limiter_.reset();
    }
    return {};
  }

  [[nodiscard]] int readings() const override { return readings_; }

 private:
  struct Clock {
    Scripted* owner;

    [[nodiscard]] std::chrono::sys_time<Duration> now() const noexcept {
      const Call& call = owner->call_;
      const bool is_first = owner->readings_++ == 0;
      return std::chrono::sys_time<Duration>{is_first ? call.now : call.later.value_or(call.now)};
    }
  };

  Call call_;
  int readings_ = 0;
  RateLimiter<AnyAlgorithm, Clock, L> limiter_;
};

}  // namespace

std::unique_ptr<ScriptedLimiter> make_stepping_limiter(const AnyAlgorithm& algorithm) {
  return std::make_unique<Scripted<Stepping>>(algorithm);
}

std::unique_ptr<ScriptedLimiter> make_locked_limiter(const AnyAlgorithm& algorithm) {
  return std::make_unique<Scripted<Mutex>>(algorithm);
}

}  // namespace sluice::testing
