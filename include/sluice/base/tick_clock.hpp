#pragma once

#include <chrono>
#include <ctime>

#include <sluice/base/quantities.hpp>

#if defined(_WIN32)
// As <windows.h> declares it, without that header's macros.
extern "C" __declspec(dllimport) unsigned long long __stdcall GetTickCount64();
#endif

// The kernel's tick clock, or the steady clock on a system that has none.
namespace sluice::detail {

#if defined(_WIN32)

inline Duration last_tick() noexcept {
  return std::chrono::milliseconds{static_cast<Duration::rep>(GetTickCount64())};
}

inline Duration tick_length() noexcept {
  return std::chrono::microseconds{15'625};
}

#elif defined(CLOCK_MONOTONIC_COARSE)

inline Duration ask_tick_clock(int (*ask)(clockid_t, timespec*)) noexcept {
  timespec time;
  ask(CLOCK_MONOTONIC_COARSE, &time);
  return std::chrono::seconds{time.tv_sec} + Duration{time.tv_nsec};
}

inline Duration last_tick() noexcept {
  return ask_tick_clock(clock_gettime);
}
inline Duration tick_length() noexcept {
  return ask_tick_clock(clock_getres);
}

#else

inline Duration last_tick() noexcept {
  return std::chrono::steady_clock::now().time_since_epoch();
}
inline Duration tick_length() noexcept {
  return std::chrono::steady_clock::duration{1};
}

#endif

}  // namespace sluice::detail
