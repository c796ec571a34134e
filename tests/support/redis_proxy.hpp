#pragma once

#include <atomic>
#include <chrono>
#include <string>
#include <thread>

#include "support/process.hpp"

namespace sluice::testing {

/// Stands in front of a port of 127.0.0.1 and delays its replies, as distance would. It keeps the
/// order of each connection, and does not limit the throughput.
class SlowProxy {
 public:
  explicit SlowProxy(int server_port, std::chrono::milliseconds delay = {});
  SlowProxy(const SlowProxy&) = delete;
  SlowProxy& operator=(const SlowProxy&) = delete;
  ~SlowProxy();

  [[nodiscard]] int port() const { return listener_.port; }
  [[nodiscard]] std::string address() const { return "127.0.0.1:" + std::to_string(port()); }
  [[nodiscard]] std::string url() const { return "redis://" + address(); }

  void set_delay(std::chrono::milliseconds delay) { delay_ = delay; }

  /// Holds back only the next reply, and what follows it on its connection.
  void delay_once(std::chrono::milliseconds delay) { extra_delay_ = delay; }

  /// Breaks every connection, and loses the replies that are held back.
  void cut() { must_cut_ = true; }

  [[nodiscard]] int opened() const { return opened_; }
  [[nodiscard]] int closed() const { return closed_; }

 private:
  void relay_until_stopped();

  int server_port_;
  BoundSocket listener_ = bind_loopback();
  std::atomic<std::chrono::milliseconds> delay_;
  std::atomic<std::chrono::milliseconds> extra_delay_{};
  std::atomic<bool> must_cut_ = false;
  std::atomic<bool> is_stopping_ = false;
  std::atomic<int> opened_ = 0;
  std::atomic<int> closed_ = 0;
  std::thread thread_;
};

}  // namespace sluice::testing
