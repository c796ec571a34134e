// A crawler that paces each host, and keeps at most two calls to it in flight. It then measures the
// burst that holds a high rate. The argument is the seconds for each measurement.

#include <sluice/sluice.hpp>

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

using namespace std::chrono_literals;

namespace {

class Crawler {
 public:
  Crawler(sluice::Rate rate, int burst) : pace_{sluice::TokenBucket{rate, {.burst = burst}}} {}

  /// The slot comes first. A call that waited for a slot after its turn would start late, and
  /// closer to the next one than the rate allows.
  bool fetch(const std::string& host, const auto& request) {
    const sluice::Slot slot = connections_.enter(host);
    if (!slot || !throttle_.acquire(host)) return false;
    request();
    return true;
  }

 private:
  sluice::KeyedConcurrencyLimiter<std::string> connections_{2};
  sluice::KeyedLimiter<std::string, sluice::TokenBucket> pace_;
  sluice::Throttle<decltype(pace_)> throttle_{pace_};
};

/// Eight workers fetch 40 pages from each of two hosts.
bool crawls_politely() {
  const std::array<std::string, 2> hosts{"example.org", "example.com"};
  Crawler crawler{sluice::Rate{1000, 1s}, 1};
  std::array<std::atomic<int>, 2> open{};
  std::atomic<bool> is_polite = true;
  const auto work = [&] {
    for (std::size_t page = 0; page < 10; ++page) {
      const auto request = [&] {
        if (++open[page % 2] > 2) is_polite = false;
        std::this_thread::sleep_for(1ms);
        --open[page % 2];
      };
      if (!crawler.fetch(hosts[page % 2], request)) is_polite = false;
    }
  };
  const auto start = std::chrono::steady_clock::now();
  std::vector<std::jthread> workers(8);
  for (std::jthread& worker : workers) {
    worker = std::jthread{work};
  }
  workers.clear();
  const auto elapsed = std::chrono::steady_clock::now() - start;
  std::printf("80 pages in %.0f ms\n", std::chrono::duration<double, std::milli>{elapsed}.count());
  return is_polite && elapsed >= 39ms;
}

/// Calls a second, once the burst is spent. A thread wakes later than it asked to, and the tokens
/// of that delay are lost unless the bucket has room for them.
double rate_reached(int burst, std::chrono::duration<double> length) {
  Crawler crawler{sluice::Rate{5000, 1s}, burst};
  const auto start = std::chrono::steady_clock::now();
  int calls = 0;
  while (std::chrono::steady_clock::now() - start < length) {
    crawler.fetch("example.org", [&] { ++calls; });
  }
  return (calls - burst) /
         std::chrono::duration<double>{std::chrono::steady_clock::now() - start}.count();
}

}  // namespace

int main(int argc, char** argv) {
  bool is_right = crawls_politely();
  const std::chrono::duration<double> length{argc > 1 ? std::strtod(argv[1], nullptr) : 0.1};
  for (const int burst : {1, 2, 5, 10, 50}) {
    const double reached = rate_reached(burst, length);
    std::printf("burst %2d: %4.0f of 5000 calls a second, %5.1f%%\n", burst, reached, reached / 50);
    is_right = is_right && reached <= 5000;
  }
  return is_right ? EXIT_SUCCESS : EXIT_FAILURE;
}
