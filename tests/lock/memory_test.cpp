#include <gtest/gtest.h>

#include <chrono>
#include <csignal>
#include <cstddef>
#include <cstdlib>
#include <memory>

#if defined(__linux__) && defined(__x86_64__)
#include <sys/mman.h>
#endif

#include <sluice/sluice.hpp>

#include "support/limiter_fixture.hpp"
#include "support/watched_heap.hpp"

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

using Allocation = LimiterFixture;
INSTANTIATE_TEST_SUITE_P(Every, Allocation, ::testing::ValuesIn(every_limiter_type()),
                         ::testing::PrintToStringParamName());

TEST_P(Allocation, NoCallAllocatesButToGrowALockedLog) {
  const std::size_t before_construction = allocation_count();
  const auto limiter = make(50, 1s);
  ASSERT_GT(allocation_count(), before_construction) << "operator new is not being watched";
  if (kind() == Kind::log && GetParam().lock != LockKind::atomic) {
    for (int call = 0; call < 50; ++call) {
      ASSERT_EQ(admitted_at(call * 1ns, *limiter, 1), 1);
    }
  }

  const std::size_t before_calls = allocation_count();
  int admitted = 0;
  for (int round = 0; round < 500; ++round) {
    clock().advance(round == 250 ? 1h : 11ms);
    admitted += count_admitted(*limiter, 1);
    const bool foreseen = limiter->peek(2).allowed;
    ASSERT_EQ(limiter->try_acquire(2).allowed, foreseen);
  }
  EXPECT_EQ(allocation_count(), before_calls);
  EXPECT_GT(admitted, 50);
  EXPECT_LT(admitted, 500);
}

TEST(ALogThatPreallocates, NeverAllocatesAgainAndDecidesAsAnyOther) {
  ManualClock clock;
  RateLimiter<SlidingLog, ManualClock, NoLock> limiter{{Rate{200, 1s}, {.preallocate = true}},
                                                       clock};
  RateLimiter<SlidingLog, ManualClock, Atomic> other{Rate{200, 1s}, clock};
  const std::size_t before = allocation_count();
  int admitted = 0;
  for (int call = 0; call < 5000; ++call) {
    clock.advance(call % 1500 == 0 ? 1h : call % 7 * 1ms);
    if (call == 2000) {
      limiter.reset();
      other.reset();
    }
    const Cost cost = call > 4000 && call % 5 == 0 ? 3 : 1;
    const bool is_admitted = limiter.allow_n(cost);
    ASSERT_EQ(is_admitted, other.allow_n(cost)) << call;
    admitted += is_admitted ? 1 : 0;
  }
  EXPECT_EQ(allocation_count(), before);
  EXPECT_GT(admitted, 2000);
  EXPECT_LT(admitted, 4000);
}

#if defined(__linux__) && defined(__x86_64__)

bool is_atomic(const LimiterType& type) {
  return type.lock == LockKind::atomic;
}

// The limiter and all that it allocates lie in the arena. A child process makes that read-only, so
// any write kills it, even a compare-and-swap that fails.
class AtomicDeathTest : public LimiterFixture {
 protected:
  void SetUp() override {
    if (!static_cast<bool>(__builtin_cpu_supports("avx"))) {
      GTEST_SKIP() << "without AVX, a 16-byte load has to write";
    }
    allocate_from_arena(true);
    limiter_ = make({.limit = kind() == Kind::bucket ? 1 : 10, .window = 1s, .burst = 10});
    allocate_from_arena(false);
    for (int call = 0; call < 10; ++call) {
      ASSERT_EQ(admitted_at(call * 40ms, *limiter_, 1), 1);
    }
  }

  /// Exits with the number of calls that were admitted.
  [[noreturn]] void call_read_only(Duration from, Duration until) {
    if (mprotect(arena().data(), arena().size(), PROT_READ) != 0) std::_Exit(255);
    int admitted = 0;
    for (Duration time = from; time < until; time += 70ms) {
      admitted += admitted_at(time, *limiter_, 1);
      if (limiter_->try_acquire(3).allowed || limiter_->peek(1).allowed) ++admitted;
    }
    std::_Exit(admitted);
  }

 private:
  std::unique_ptr<LimiterHandle> limiter_;
};
INSTANTIATE_TEST_SUITE_P(Every, AtomicDeathTest,
                         ::testing::ValuesIn(limiter_types_where(is_atomic)),
                         ::testing::PrintToStringParamName());

TEST_P(AtomicDeathTest, ADenialWritesNothingWhereasAnAdmissionDoes) {
  EXPECT_EXIT(call_read_only(360ms, 1s), ::testing::ExitedWithCode(0), "");
  // The handler spares a core dump, and a sanitizer's report.
  constexpr int wrote = 100;
  EXPECT_EXIT(
      {
        static_cast<void>(std::signal(SIGSEGV, [](int /*signal*/) { std::_Exit(wrote); }));
        call_read_only(5s, 6s);
      },
      ::testing::ExitedWithCode(wrote), "");
}

#endif

}  // namespace
}  // namespace sluice::testing
