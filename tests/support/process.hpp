#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace sluice::testing {

/// A child process, killed when this is destroyed. On Linux it also dies with the thread that
/// started it, so that a test that crashes leaves nothing running.
class Process {
 public:
  /// The first word is the program's path. Its output and errors replace the file `log`.
  Process(std::vector<std::string> words, std::filesystem::path log);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  [[nodiscard]] pid_t id() const { return id_; }
  [[nodiscard]] bool is_running();
  [[nodiscard]] std::string output() const;

  /// Does nothing once the process has ended.
  void signal(int number);

  /// Waits for the end. The exit code, or -1 after a signal.
  int wait();

 private:
  void reap(int flags);

  std::filesystem::path log_;
  pid_t id_ = 0;
  bool has_ended_ = false;
  int exit_code_ = -1;
};

/// A new folder, removed with all that it holds when this is destroyed.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

/// A TCP socket bound to a port of 127.0.0.1; for 0, the system chooses. The caller closes it.
struct BoundSocket {
  int descriptor;
  int port;
};
BoundSocket bind_loopback(int port = 0);

/// A port of 127.0.0.1 that was free a moment ago. It is none that the system gives to clients, or
/// one that polls for the server could take it, and connect to itself.
int free_port();

/// Polls until the condition holds. False if it still does not after 20 seconds.
bool eventually(const std::function<bool()>& condition);

}  // namespace sluice::testing
