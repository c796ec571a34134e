#include "support/process.hpp"

#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <random>
#include <system_error>
#include <thread>
#include <utility>

namespace sluice::testing {
namespace {

void require_success(bool succeeded, const char* call) {
  if (!succeeded) throw std::system_error{errno, std::generic_category(), call};
}

}  // namespace

Process::Process(std::vector<std::string> words, std::filesystem::path log) : log_{std::move(log)} {
  std::vector<char*> arguments;
  for (std::string& word : words) {
    arguments.push_back(word.data());
  }
  arguments.push_back(nullptr);
  const int file = ::open(log_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  require_success(file >= 0, "open");

  const pid_t parent = ::getpid();
  id_ = ::fork();
  if (id_ == 0) {
    // Other threads' locks are frozen here, so only system calls follow.
#ifdef __linux__
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
#endif
    ::dup2(file, STDOUT_FILENO);
    ::dup2(file, STDERR_FILENO);
    if (::getppid() == parent) ::execv(arguments[0], arguments.data());
    ::_exit(127);
  }
  ::close(file);
  require_success(id_ > 0, "fork");
}

Process::~Process() {
  signal(SIGKILL);
  wait();
}

bool Process::is_running() {
  reap(WNOHANG);
  return !has_ended_;
}

std::string Process::output() const {
  std::ifstream file{log_};
  return {std::istreambuf_iterator<char>{file}, {}};
}

void Process::signal(int number) {
  if (is_running()) ::kill(id_, number);
}

int Process::wait() {
  while (!has_ended_) {
    reap(0);
  }
  return exit_code_;
}

void Process::reap(int flags) {
  if (has_ended_) return;
  int status = 0;
  const pid_t ended = ::waitpid(id_, &status, flags);
  has_ended_ = ended == id_ || (ended < 0 && errno != EINTR);
  if (ended == id_ && WIFEXITED(status)) exit_code_ = WEXITSTATUS(status);
}

TemporaryFolder::TemporaryFolder() {
  std::string name = std::filesystem::temp_directory_path() / "sluice-XXXXXX";
  require_success(::mkdtemp(name.data()) != nullptr, "mkdtemp");
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

BoundSocket bind_loopback(int port) {
  const int descriptor = ::socket(AF_INET, SOCK_STREAM, 0);
  require_success(descriptor >= 0, "socket");
  ::fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(static_cast<std::uint16_t>(port));
  ::inet_pton(AF_INET, "127.0.0.1", &address.sin_addr);
  socklen_t size = sizeof address;
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  if (::bind(descriptor, generic, size) != 0) {
    const int cause = errno;
    ::close(descriptor);
    throw std::system_error{cause, std::generic_category(), "bind"};
  }
  require_success(::getsockname(descriptor, generic, &size) == 0, "getsockname");
  return {descriptor, ntohs(address.sin_port)};
}

int free_port() {
  std::random_device random;
  std::uniform_int_distribution<int> below_ephemeral_ports{12'000, 32'000};
  for (;;) {
    try {
      const BoundSocket bound = bind_loopback(below_ephemeral_ports(random));
      ::close(bound.descriptor);
      return bound.port;
    } catch (const std::system_error& error) {
      if (error.code() != std::errc::address_in_use) throw;
    }
  }
}

bool eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds{20};
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds{3});
  }
  return true;
}

}  // namespace sluice::testing
