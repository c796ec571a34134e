#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>

#include <benchmark/benchmark.h>

#include <sluice/sluice.hpp>

#include "subject.hpp"

namespace sluice::bench {

/// Times `allow_at` on what `make(rate)` points to, at a limit that is always just reached. Calls
/// come exactly at the rate, so that each admission needs the oldest to expire, or all at one time.
template <class Make>
void add_own_times(Cases& cases, const std::string& name, Make make) {
  static constexpr Rate rate{1000, std::chrono::milliseconds{1}};
  static constexpr Duration interval = rate.window() / rate.limit();
  for (const Duration step : {interval, Duration{}}) {
    const auto subject = [=]() -> Subject {
      const auto limiter = make(rate);
      SteadyClock::time_point last{};
      for (Cost call = 0; call < rate.limit(); ++call) {
        benchmark::DoNotOptimize(limiter->allow_at(last += interval));
      }
      return [limiter, last, step](std::int64_t times) mutable {
        auto& callee = *limiter;
        SteadyClock::time_point now = last;
        std::int64_t admitted = 0;
        for (; times > 0; --times) {
          admitted += callee.allow_at(now += step) ? 1 : 0;
          benchmark::ClobberMemory();  // as other work would: no state stays in registers
        }
        last = now;
        return admitted;
      };
    };
    cases.push_back({step == interval ? "admit" : "deny", name, subject, false});
  }
}

}  // namespace sluice::bench
