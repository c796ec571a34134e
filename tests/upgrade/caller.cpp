// One side of a deploy. scripts/check-compatibility builds it on 1.0's headers and on today's.
//
//   caller URL FIRST_STEP STEPS
//
// It makes those steps of a fixed walk over 1.0's algorithms, and prints each answer. The walk's
// output must not depend on which release makes which steps.

#include <sluice/redis.hpp>
#include <sluice/sluice.hpp>

#include <chrono>
#include <iostream>
#include <string>
#include <string_view>

using namespace std::chrono_literals;

namespace {

using Limiter = sluice::RedisLimiter<sluice::AnyAlgorithm>;

void print(const sluice::Decision& decision) {
  std::cout << sluice::to_string(decision.reason) << ' ' << decision.remaining << ' '
            << decision.retry_after.count() << ' ' << decision.reset_after.count() << '\n';
}

void make_step(Limiter& limiter, std::string_view name, int step) {
  if (step == 0) limiter.reset(name);
  if (step % 211 == 210) limiter.block_for(name, 50ms);
  if (step % 97 == 96) print(limiter.try_acquire(name, 2, {name, sluice::Rate{120, 700ms}}));
  if (step > 300 && step % 7 == 0) {
    sluice::Permit<> permit = limiter.try_reserve(name, 9);
    print(permit.decision());
    permit.settle(step % 12);
  }
  print(limiter.try_acquire(name, 1 + step % 3));
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const sluice::RedisClient client{argv[1], {.connect_timeout = 20s, .command_timeout = 20s}};
  const int first = std::stoi(argv[2]);
  for (int step = first; step < first + std::stoi(argv[3]); ++step) {
    for (const std::string_view name : {"fixed_window", "sliding_log", "ring_window",
                                        "ring_window_strict", "weighted_window", "token_bucket"}) {
      Limiter limiter{client,
                      {name, sluice::Rate{150, 1s}},
                      {.prefix = "deploy",
                       .now = [step] { return sluice::Duration{1000h + step * 7001us}; },
                       .expiry_margin = 1h}};
      make_step(limiter, name, step);
    }
  }
}
