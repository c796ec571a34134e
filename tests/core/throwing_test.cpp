#include <gtest/gtest.h>

#include <chrono>
#include <cstddef>
#include <stdexcept>

#include <sluice/sluice.hpp>

// A user's clock or hash that throws where nobody can catch it.
namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

/// Serves as a clock and as a hash, and throws once it is broken.
struct Breakable {
  const bool* is_broken;

  void check() const {
    if (*is_broken) throw std::runtime_error{"broken"};
  }
  [[nodiscard]] std::chrono::sys_seconds now() const { return check(), std::chrono::sys_seconds{}; }
  std::size_t operator()(int key) const { return check(), static_cast<std::size_t>(key); }
};

TEST(ADroppedPermit, KeepsItsChargeWhenTheClockThrows) {
  bool is_broken = false;
  RateLimiter<FixedWindow, Breakable> limiter{Rate{10, 1s}, Breakable{&is_broken}};
  Permit<> kept = limiter.try_reserve(2);
  Permit<> dropped = limiter.try_reserve(3);
  is_broken = true;
  EXPECT_THROW(dropped.refund(), std::runtime_error);
  EXPECT_TRUE(dropped.is_open());
  dropped = {};
  is_broken = false;
  EXPECT_TRUE(kept.refund());
  EXPECT_EQ(limiter.used(), 3);
}

TEST(ADroppedPermit, KeepsItsChargeWhenAKeysClockOrHashThrows) {
  bool is_clock_broken = false;
  bool is_hash_broken = false;
  KeyedLimiter<int, FixedWindow, Breakable, Mutex, Breakable> limiter{
      Rate{10, 1s}, {}, {&is_clock_broken}, {&is_hash_broken}};
  for (bool* is_broken : {&is_clock_broken, &is_hash_broken}) {
    Permit<> dropped = limiter.try_reserve(1, 3);
    *is_broken = true;
    dropped = {};
    *is_broken = false;
  }
  EXPECT_EQ(limiter.used(1), 6);
}

}  // namespace
}  // namespace sluice::testing
