#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <functional>
#include <stdexcept>
#include <vector>

namespace sluice::bench {

/// One repetition, which returns nanoseconds a call.
using Contender = std::function<double()>;

inline void require(bool holds, const char* fault) {
  if (!holds) throw std::runtime_error{fault};
}

inline double nanoseconds_of(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::nano>{std::chrono::steady_clock::now() - start}.count();
}

/// The contenders take turns, so that a disturbance meets them all.
inline std::vector<double> medians(const std::vector<Contender>& contenders, int repetitions) {
  std::vector<std::vector<double>> times(contenders.size());
  for (int repetition = 0; repetition < repetitions; ++repetition) {
    for (std::size_t index = 0; index < contenders.size(); ++index) {
      times[index].push_back(contenders[index]());
    }
  }
  std::vector<double> result;
  for (std::vector<double>& own : times) {
    std::sort(own.begin(), own.end());
    result.push_back(own[own.size() / 2]);
  }
  return result;
}

}  // namespace sluice::bench
