#pragma once

#include <cstdio>
#include <string>

#include <sluice/sluice.hpp>

// Plain checks, for toolchains that have no GoogleTest, no exceptions or no RTTI.
namespace sluice::portable {

/// Only the main thread checks.
struct Tally {
  std::string subject;
  int checks = 0;
  int failures = 0;
};

inline Tally tally;

inline void check(bool holds, const char* text, const char* file, int line) {
  ++tally.checks;
  if (holds) return;
  ++tally.failures;
  std::fprintf(stderr, "%s:%d: %s: failed: %s\n", file, line, tally.subject.c_str(), text);
}

/// How many of so many calls are admitted.
Cost admitted_of(int calls, auto& limiter) {
  Cost admitted = 0;
  for (int call = 0; call < calls; ++call) {
    admitted += limiter.allow() ? 1 : 0;
  }
  return admitted;
}

void check_algorithms();
void check_calendar();
void check_keys();
void check_all_of();
void check_clocks();
void check_threads();
void check_concurrency();
void check_upstream();
void check_http();

}  // namespace sluice::portable

#define CHECK(...) \
  ::sluice::portable::check(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)
