#pragma once

#include <cstddef>
#include <functional>
#include <latch>
#include <thread>
#include <vector>

namespace sluice::testing {

inline constexpr int thread_count = 8;

/// Runs the work on new threads, all at once, and gives each its number.
inline void race(const std::function<void(int)>& work, int count = thread_count) {
  std::latch start{count};
  std::vector<std::jthread> threads;
  threads.reserve(static_cast<std::size_t>(count));
  for (int index = 0; index < count; ++index) {
    threads.emplace_back([&, index] {
      start.arrive_and_wait();
      work(index);
    });
  }
}

}  // namespace sluice::testing
