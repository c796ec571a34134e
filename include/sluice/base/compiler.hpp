#pragma once

#include <version>

// SLUICE_INLINE keeps a step of the hot path in its caller, where the state stays in registers.
// SLUICE_NOINLINE keeps a rare step out of it, and SLUICE_COLD also moves it to the far pages.
// Without optimization, forced inlining would only lengthen the build and confuse a debugger.
#if defined(__GNUC__) && defined(__OPTIMIZE__)
#define SLUICE_INLINE [[gnu::always_inline]] inline
#define SLUICE_INLINE_LAMBDA __attribute__((always_inline))
#define SLUICE_NOINLINE [[gnu::noinline]]
#define SLUICE_COLD [[gnu::cold, gnu::noinline]]
#elif defined(_MSC_VER)
#define SLUICE_INLINE __forceinline
#define SLUICE_INLINE_LAMBDA
#define SLUICE_NOINLINE __declspec(noinline)
#define SLUICE_COLD __declspec(noinline)
#else
#define SLUICE_INLINE inline
#define SLUICE_INLINE_LAMBDA
#define SLUICE_NOINLINE
#define SLUICE_COLD
#endif

#if defined(_MSC_VER)
#define SLUICE_NO_UNIQUE_ADDRESS [[msvc::no_unique_address]]
#else
#define SLUICE_NO_UNIQUE_ADDRESS [[no_unique_address]]
#endif

// Throttle needs std::stop_token, which libc++ before 20 keeps behind -fexperimental-library.
#if defined(__cpp_lib_jthread)
#define SLUICE_HAS_THROTTLE 1
#else
#define SLUICE_HAS_THROTTLE 0
#endif
