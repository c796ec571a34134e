// Three wrong passwords within five minutes lock an account for an hour. Right ones do not count.

#include <sluice/sluice.hpp>

#include <chrono>
#include <cstdlib>
#include <iostream>
#include <string>
#include <string_view>

using namespace std::chrono_literals;

namespace {

// A server would leave out the clock, and so get SteadyClock.
using Failures = sluice::KeyedLimiter<std::string, sluice::SlidingLog, sluice::ManualClock>;

enum class Login { welcome, wrong_password, try_later };

bool is_right(std::string_view password) {
  return password == "right";
}

Login log_in(Failures& failures, std::string_view account, std::string_view password) {
  // The attempt counts as a failure until it succeeds. Were it charged only after the check, any
  // number of guesses could run side by side.
  sluice::Permit attempt = failures.try_reserve(account);
  if (!attempt) {
    std::cout << account << ": " << sluice::to_string(attempt.decision().reason) << '\n';
    return Login::try_later;
  }
  if (is_right(password)) {
    attempt.refund();
    return Login::welcome;
  }
  if (attempt.decision().remaining == 0) failures.block_for(account, 1h);
  return Login::wrong_password;
}

}  // namespace

int main() {
  sluice::ManualClock clock;
  Failures failures{sluice::Rate{3, 5min}, clock};

  bool passed = true;
  for (int login = 0; login < 10; ++login) {
    passed &= log_in(failures, "admin", "right") == Login::welcome;
  }
  for (int guess = 0; guess < 3; ++guess) {
    passed &= log_in(failures, "admin", "wrong") == Login::wrong_password;
  }
  passed &= log_in(failures, "guest", "right") == Login::welcome;

  clock.advance(59min);  // The failures have expired, but the lockout has not.
  passed &= log_in(failures, "admin", "right") == Login::try_later;

  clock.advance(1min);
  passed &= log_in(failures, "admin", "right") == Login::welcome;

  return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
