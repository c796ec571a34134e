// A limit for each address: one client's flood costs the others nothing, and memory stays bounded.

#include <sluice/sluice.hpp>

#include <chrono>
#include <cstdlib>
#include <iostream>
#include <string>
#include <string_view>

using namespace std::chrono_literals;

namespace {

// A server would leave out the clock, and so get SteadyClock.
using AddressLimiter = sluice::KeyedLimiter<std::string, sluice::TokenBucket, sluice::ManualClock>;

/// Answers one request with an HTTP status. Looking up the address allocates nothing.
int respond(AddressLimiter& limiter, std::string_view address) {
  const sluice::Decision decision = limiter.try_acquire(address);
  if (decision) {
    std::cout << address << ": 200, " << decision.remaining << " left\n";
    return 200;
  }
  // In a full table, the calls that were counted may be those of others.
  const int status = decision.reason == sluice::Reason::table_full ? 503 : 429;
  std::cout << address << ": " << status << ", retry in "
            << std::chrono::ceil<std::chrono::seconds>(decision.retry_after).count() << " s\n";
  return status;
}

}  // namespace

int main() {
  sluice::ManualClock clock;
  // Room for only two addresses, to show a full table. The default is a million.
  AddressLimiter limiter{sluice::Rate{3, 1min}, {.max_keys = 2}, clock};

  bool passed = true;
  const auto expect = [&](std::string_view address, int status) {
    if (respond(limiter, address) != status) passed = false;
  };

  for (int request = 0; request < 3; ++request) {
    expect("192.0.2.1", 200);
  }
  expect("192.0.2.1", 429);
  expect("192.0.2.2", 200);  // It has a limit of its own.
  // The table is full, and nobody is forgiven to make room. A further address goes to a count that
  // it may share with others, and gets no more than its limit there.
  for (int request = 0; request < 3; ++request) {
    expect("192.0.2.3", 200);
  }
  expect("192.0.2.3", 503);

  clock.advance(20s);  // The second address has its token back, so its place goes to the third.
  expect("192.0.2.3", 200);

  limiter.for_each([](const std::string& address, sluice::Cost used) {
    std::cout << address << " has used " << used << '\n';
  });
  return passed && limiter.used("192.0.2.1") == 2 ? EXIT_SUCCESS : EXIT_FAILURE;
}
