// An algorithm from outside the library, used with a limit for each key: a few text messages to
// one phone, after which it must be left in peace for a while.

#include <sluice/sluice.hpp>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <iostream>
#include <string>

using namespace std::chrono_literals;

namespace {

/// Admits the rate's limit, all of which comes back once nothing has been admitted for a window.
/// It is only arithmetic: the limiter brings the clock, the lock, the keys and the `Decision`.
class QuietPeriod {
 public:
  struct State {
    sluice::Duration last_admission = sluice::Duration::min();
    sluice::Cost count = 0;
  };

  explicit QuietPeriod(sluice::Rate rate) : rate_{rate} {}

  [[nodiscard]] sluice::Cost capacity() const { return rate_.limit(); }
  [[nodiscard]] sluice::Duration window() const { return rate_.window(); }

  [[nodiscard]] sluice::Cost used(const State& state, sluice::Duration now) const {
    return now < state.last_admission + window() ? state.count : 0;
  }

  [[nodiscard]] sluice::Duration wait(const State& state, sluice::Duration now,
                                      sluice::Cost cost) const {
    if (used(state, now) + cost <= capacity()) return 0s;
    return state.last_admission + window() - now;
  }

  bool try_charge(State& state, sluice::Duration now, sluice::Cost cost) const {
    if (wait(state, now, cost) > 0s) return false;
    // The later of the two, so that a clock that was set back grants nothing.
    state = {std::max(state.last_admission, now), used(state, now) + cost};
    return true;
  }

 private:
  sluice::Rate rate_;
};

static_assert(sluice::LimitAlgorithm<QuietPeriod>);

}  // namespace

int main() {
  sluice::ManualClock clock;
  sluice::KeyedLimiter<std::string, QuietPeriod, sluice::ManualClock> messages{
      QuietPeriod{sluice::Rate{2, 10min}}, clock};

  bool passed = messages.allow("first phone");
  clock.advance(9min);
  passed &= messages.allow("first phone");

  clock.advance(2min);  // A sliding window would have room again by now.
  const sluice::Decision third = messages.try_acquire("first phone");
  std::cout << "the third message waits " << third.retry_after / 1min << " minutes\n";
  passed &= !third.allowed && third.retry_after == 8min;
  passed &= messages.allow("second phone");

  clock.advance(10min);
  messages.shrink_to_fit();  // The table learns from `wait` which keys it can drop.
  passed &= messages.size() == 0 && messages.allow_n("first phone", 2);

  return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
