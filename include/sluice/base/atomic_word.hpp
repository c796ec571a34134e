#pragma once

#include <atomic>
#include <cstdint>

#include <sluice/base/compiler.hpp>

#if defined(_MSC_VER)
#include <intrin.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

// A 16-byte atomic with no compiler flag and no libatomic, which std::atomic does not give.
namespace sluice::detail {

struct alignas(16) Bits {
  std::uint64_t low = 0;
  std::uint64_t high = 0;

  friend constexpr bool operator==(const Bits&, const Bits&) noexcept = default;
};

// clang-cl takes this branch too, because its intrinsic needs the flag -mcx16.
#if (defined(__GNUC__) || defined(__clang__)) && defined(__x86_64__)

inline constexpr bool has_atomic_word = true;

// A locked instruction is a full barrier, and on x86 every load acquires. The "memory" clobbers
// hold the compiler to the same.
SLUICE_INLINE bool exchange_bits(Bits& word, Bits& expected, Bits desired) noexcept {
  bool exchanged = false;
  asm volatile("lock cmpxchg16b %1"
               : "=@ccz"(exchanged), "+m"(word), "+a"(expected.low), "+d"(expected.high)
               : "b"(desired.low), "c"(desired.high)
               : "memory");
  return exchanged;
}

// Before the program's constructors have run this says no, which is safe.
SLUICE_INLINE bool has_avx() noexcept {
#if defined(_MSC_VER)
  return false;  // the builtin needs a library that clang-cl does not link
#else
  return __builtin_cpu_supports("avx");
#endif
}

// Intel and AMD promise that an aligned vector load is atomic on processors with AVX.
SLUICE_INLINE bool try_load_bits(const Bits& word, Bits& seen) noexcept {
  if (!has_avx()) [[unlikely]] {
    return false;
  }
  // The second form is for -masm=intel.
  asm volatile(
      "{vmovdqa %2, %%xmm0; vmovq %%xmm0, %0; vpextrq $1, %%xmm0, %1"
      "|vmovdqa xmm0, %2; vmovq %0, xmm0; vpextrq %1, xmm0, 1}"
      : "=r"(seen.low), "=r"(seen.high)
      : "m"(word)
      : "xmm0", "memory");
  return true;
}

#elif defined(__GNUC__) && defined(__aarch64__)

inline constexpr bool has_atomic_word = true;

// The exclusive load acquires and the store releases. A pair is read atomically only if the store
// succeeds, so a mismatch writes back what it saw.
SLUICE_INLINE bool exchange_bits(Bits& word, Bits& expected, Bits desired) noexcept {
  Bits seen;
  Bits stored;
  std::uint32_t interrupted = 0;
  asm volatile(
      "1: ldaxp %0, %1, %5\n\t"
      "cmp %0, %6\n\t"
      "ccmp %1, %7, #0, eq\n\t"
      "csel %2, %8, %0, eq\n\t"
      "csel %3, %9, %1, eq\n\t"
      "stlxp %w4, %2, %3, %5\n\t"
      "cbnz %w4, 1b"
      : "=&r"(seen.low), "=&r"(seen.high), "=&r"(stored.low), "=&r"(stored.high),
        "=&r"(interrupted), "+Q"(word)
      : "r"(expected.low), "r"(expected.high), "r"(desired.low), "r"(desired.high)
      : "cc", "memory");
  const bool exchanged = seen == expected;
  expected = seen;
  return exchanged;
}

// With LSE2 (Armv8.4) an aligned pair load is atomic. Before its initialiser has run the flag says
// no, which is safe. Every Arm Mac has LSE2, but older iPhones do not.
#if defined(__ENVIRONMENT_MAC_OS_X_VERSION_MIN_REQUIRED__)
inline constexpr bool has_atomic_pair_load = true;
#elif defined(HWCAP_USCAT)
inline const bool has_atomic_pair_load = (getauxval(AT_HWCAP) & HWCAP_USCAT) != 0;
#else
inline constexpr bool has_atomic_pair_load = false;
#endif

// `ldar` keeps the load after this thread's earlier exchanges, and the barrier makes it acquire.
SLUICE_INLINE bool try_load_bits(const Bits& word, Bits& seen) noexcept {
  if (!has_atomic_pair_load) return false;
  asm volatile("ldar %0, %2\n\tldp %0, %1, %2\n\tdmb ishld"
               : "=&r"(seen.low), "=&r"(seen.high)
               : "Q"(word)
               : "memory");
  return true;
}

#elif defined(_MSC_VER) && (defined(_M_X64) || defined(_M_ARM64))

inline constexpr bool has_atomic_word = true;

// An interlocked operation is a full barrier.
inline bool exchange_bits(Bits& word, Bits& expected, Bits desired) noexcept {
  return _InterlockedCompareExchange128(
             reinterpret_cast<volatile long long*>(&word), static_cast<long long>(desired.high),
             static_cast<long long>(desired.low), reinterpret_cast<long long*>(&expected)) != 0;
}

inline bool try_load_bits(const Bits& /*word*/, Bits& /*seen*/) noexcept {
  return false;
}

#else

inline constexpr bool has_atomic_word = false;

bool exchange_bits(Bits& word, Bits& expected, Bits desired) noexcept;
bool try_load_bits(const Bits& word, Bits& seen) noexcept;

#endif

/// Loads acquire, and a successful exchange acquires and releases.
class AtomicWord {
 public:
  constexpr AtomicWord() noexcept = default;
  constexpr explicit AtomicWord(Bits initial) noexcept : bits_{initial} {}

  /// Where the processor has no atomic 16-byte load, this writes back the value that it read.
  [[nodiscard]] SLUICE_INLINE Bits load() const noexcept {
    Bits seen;
    if (!try_load_bits(bits_, seen)) exchange_bits(bits_, seen, seen);
    return seen;
  }

  /// One half, which never writes. It acquires, so that no later load is made before it.
  [[nodiscard]] std::uint64_t load_low() const noexcept { return load_half(bits_.low); }
  [[nodiscard]] std::uint64_t load_high() const noexcept { return load_half(bits_.high); }

  SLUICE_INLINE bool compare_exchange(Bits expected, Bits desired) noexcept {
    return exchange_bits(bits_, expected, desired);
  }

 private:
  static std::uint64_t load_half(std::uint64_t& half) noexcept {
#if defined(__GNUC__)
    return __atomic_load_n(&half, __ATOMIC_ACQUIRE);
#else
    return std::atomic_ref{half}.load(std::memory_order_acquire);
#endif
  }

  mutable Bits bits_;
};

}  // namespace sluice::detail
