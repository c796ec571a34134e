#pragma once

#include <array>
#include <cstdint>
#include <cstdio>
#include <string_view>

namespace sluice::detail {

// `counter_clocksource` is the kernel's name for the counter, and empty where we read none.
#if defined(__linux__) && defined(__x86_64__)

inline constexpr std::string_view counter_clocksource = "tsc";

// Without the fence that the system's clock pays for. A reading can be some nanoseconds early, as
// that of a racing thread can.
inline std::uint64_t read_counter() noexcept {
  return __builtin_ia32_rdtsc();
}

#elif defined(__linux__) && defined(__aarch64__)

inline constexpr std::string_view counter_clocksource = "arch_sys_counter";

inline std::uint64_t read_counter() noexcept {
  std::uint64_t ticks = 0;
  asm volatile("mrs %0, cntvct_el0" : "=r"(ticks));
  return ticks;
}

#else

inline constexpr std::string_view counter_clocksource;

inline std::uint64_t read_counter() noexcept {
  return 0;
}

#endif

#if defined(__linux__)

/// The kernel keeps its own time by the counter only while it finds it steady, and equal on all
/// cores.
inline bool system_vouches_for_counter(
    const char* path =
        "/sys/devices/system/clocksource/clocksource0/current_clocksource") noexcept {
  if (counter_clocksource.empty()) return false;
  std::FILE* const file = std::fopen(path, "re");
  if (file == nullptr) return false;
  std::array<char, 32> buffer{};
  const std::string_view text{buffer.data(), std::fread(buffer.data(), 1, buffer.size(), file)};
  std::fclose(file);
  return text.substr(0, text.find('\n')) == counter_clocksource;
}

#else

inline bool system_vouches_for_counter(const char* /*path*/ = nullptr) noexcept {
  return false;
}

#endif

}  // namespace sluice::detail
