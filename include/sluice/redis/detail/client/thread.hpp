#pragma once

#include <pthread.h>

#include <csignal>
#include <functional>
#include <thread>
#include <utility>

#include <sluice/base/exceptions.hpp>

namespace sluice::detail::redis {

/// Starts a thread that takes none of the program's signals, other than those of its own faults.
/// The result is not joinable if the system has no thread to give.
inline std::thread start_thread(std::function<void()> work) {
  sigset_t blocked;
  sigset_t previous;
  sigfillset(&blocked);
  for (const int kept : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGPROF}) {
    sigdelset(&blocked, kept);
  }
  ::pthread_sigmask(SIG_BLOCK, &blocked, &previous);
  std::thread thread;
  try_quietly([&] { thread = std::thread{std::move(work)}; });
  ::pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  return thread;
}

}  // namespace sluice::detail::redis
