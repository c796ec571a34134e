// A copy held to 10 MB a second. The cost of a call is its bytes.

#include <sluice/sluice.hpp>

#include <array>
#include <chrono>
#include <cstdlib>
#include <iostream>
#include <sstream>
#include <string>

using namespace std::chrono_literals;

namespace {

constexpr std::streamsize chunk_bytes = 10'000;

/// Copies that share a throttle share its bandwidth, and take turns.
bool copy(std::istream& from, std::ostream& to, auto& throttle) {
  std::array<char, chunk_bytes> chunk{};
  while (from.read(chunk.data(), chunk_bytes).gcount() > 0) {
    if (!throttle.acquire(from.gcount())) return false;
    to.write(chunk.data(), from.gcount());
  }
  return !from.bad() && to.good();
}

}  // namespace

int main() {
  // A chunk above the burst would never fit. Room for a second one makes up for a late wake-up.
  sluice::RateLimiter bandwidth{
      sluice::TokenBucket{sluice::Rate{10'000'000, 1s}, {.burst = 2 * chunk_bytes}}};
  sluice::Throttle throttle{bandwidth};

  std::istringstream from{std::string(125'000, 'x')};
  std::ostringstream to;

  const auto start = std::chrono::steady_clock::now();
  const bool is_copied = copy(from, to, throttle) && to.str() == from.str();
  const auto elapsed = std::chrono::steady_clock::now() - start;
  std::cout << "copied " << to.str().size() << " bytes in " << elapsed / 1ms << " ms\n";

  // The burst goes at once, and the other 105,000 bytes at the rate.
  return is_copied && elapsed >= 10'500us ? EXIT_SUCCESS : EXIT_FAILURE;
}
