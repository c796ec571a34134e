// A language model's API limits both requests and tokens, and a request's tokens are known only
// afterwards. So reserve the most that it can take, and settle what it took.

#include <sluice/sluice.hpp>

#include <chrono>
#include <cstdlib>
#include <iostream>

using namespace std::chrono_literals;

namespace {

enum class Outcome { answered, out_of_requests, out_of_tokens };

constexpr sluice::Cost max_tokens = 4'000;

}  // namespace

int main() {
  const sluice::SlidingLog requests{sluice::Rate{3, 1min}};
  const sluice::TokenBucket tokens{sluice::Rate{6'000, 1min}};
  sluice::ManualClock clock;  // A real client would leave it out.
  sluice::RateLimiter limiter{sluice::AllOf{requests, tokens}, clock};

  const auto ask = [&limiter](sluice::Cost tokens_in_reply) {
    auto permit = limiter.try_reserve({1, max_tokens});  // Both are charged, or neither.
    if (!permit) {
      const sluice::Decision denial = permit.decision();
      std::cout << "the limit of " << denial.limit << " binds, retry in "
                << std::chrono::ceil<std::chrono::seconds>(denial.retry_after).count() << " s\n";
      return denial.limit_index == 0 ? Outcome::out_of_requests : Outcome::out_of_tokens;
    }
    // The call to the API goes here. If it throws, the whole reservation stays charged.
    permit.settle({1, tokens_in_reply});

    const auto [of_requests, of_tokens] = limiter.peek_each();
    std::cout << "answered; requests left: " << of_requests.remaining
              << ", tokens left: " << of_tokens.remaining << '\n';
    return Outcome::answered;
  };

  bool passed = ask(500) == Outcome::answered;
  passed &= ask(2'500) == Outcome::answered;  // It fits because the first gave 3,500 back.
  passed &= ask(100) == Outcome::out_of_tokens;

  clock.advance(10s);
  passed &= ask(100) == Outcome::answered;  // The denial did not use up the third request.
  passed &= ask(100) == Outcome::out_of_requests;

  return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
