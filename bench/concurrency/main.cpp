// Times entering and leaving a ConcurrencyLimiter that nobody waits for, against
// std::counting_semaphore. The argument is the number of calls in a repetition.

#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <semaphore>
#include <string>
#include <thread>
#include <vector>

#include <sluice/concurrency/concurrency_limiter.hpp>

#include "support/interleaved.hpp"

namespace sluice::bench {
namespace {

constexpr int limit = 100;
constexpr int repetitions = 31;

bool is_admitted(const Slot& slot) {
  return static_cast<bool>(slot);
}

template <class Call>
Contender repeating(std::size_t calls, Call call) {
  return [=] {
    const auto work = [&] {
      for (std::size_t done = 0; done < calls; ++done) {
        require(call(), "a call was denied");
      }
    };
    return nanoseconds_of(work) / static_cast<double>(calls);
  };
}

void run(std::size_t calls) {
  std::jthread{[] {}}.join();  // A program that has never had a thread gets cheaper locks.
  std::counting_semaphore<> semaphore{limit};
  ConcurrencyLimiter single{limit};
  KeyedConcurrencyLimiter<std::string> keyed{limit};
  const std::vector<double> times =
      medians({repeating(calls,
                         [&] {
                           semaphore.acquire();
                           semaphore.release();
                           return true;
                         }),
               repeating(calls, [&] { return is_admitted(single.try_enter()); }),
               repeating(calls, [&] { return is_admitted(single.enter()); }),
               repeating(calls, [&] { return is_admitted(keyed.try_enter("example.org")); })},
              repetitions);
  std::size_t index = 0;
  for (const char* name : {"counting_semaphore", "try_enter", "enter", "try_enter, a new key"}) {
    std::printf("%-22s %6.1f ns, ratio %.2f\n", name, times[index], times[index] / times[0]);
    ++index;
  }
}

}  // namespace
}  // namespace sluice::bench

int main(int argc, char** argv) {
  try {
    sluice::bench::run(argc > 1 ? std::stoul(argv[1]) : 500'000);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\nusage: sluice-bench-concurrency [CALLS]\n", error.what());
    return EXIT_FAILURE;
  }
}
