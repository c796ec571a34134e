#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include <sluice/redis/detail/client/connection.hpp>
#include <sluice/redis/detail/client/socket.hpp>

namespace sluice::detail::redis {

/// A fixed number of places for connections to one server. Waiters are served in order: otherwise
/// a busy thread would take its place straight back, and others time out on a healthy server.
class Pool {
 public:
  struct Place {
    /// Null if the taker has to connect.
    std::unique_ptr<Connection> connection;
    std::uint64_t generation = 0;
  };

  explicit Pool(int size) : free_places_{size} {}

  std::optional<Place> take(Time deadline) {
    std::unique_lock lock{mutex_};
    if (free_places_ > 0) {
      --free_places_;
    } else if (!wait_in_line(lock, deadline)) {
      return std::nullopt;
    }
    Place place{nullptr, generation_};
    if (!idle_.empty()) {
      place.connection = std::move(idle_.back());
      idle_.pop_back();
    }
    return place;
  }

  void give_back(Place place) {
    const std::lock_guard guard{mutex_};
    if (place.connection && place.generation == generation_) {
      idle_.push_back(std::move(place.connection));
    }
    place.connection.reset();
    if (line_.empty()) {
      ++free_places_;
      return;
    }
    // Under the lock, because the waiter's stack holds what is notified.
    line_.front()->is_served = true;
    line_.front()->served.notify_one();
    line_.pop_front();
  }

  /// Closes the idle connections now, and those in use when they come back.
  void close_all() {
    const std::lock_guard guard{mutex_};
    ++generation_;
    idle_.clear();
  }

 private:
  struct Waiter {
    std::condition_variable served;
    bool is_served = false;
  };

  bool wait_in_line(std::unique_lock<std::mutex>& lock, Time deadline) {
    Waiter waiter;
    line_.push_back(&waiter);
    if (waiter.served.wait_until(lock, deadline, [&] { return waiter.is_served; })) return true;
    std::erase(line_, &waiter);
    return false;
  }

  std::mutex mutex_;
  int free_places_;
  std::uint64_t generation_ = 0;
  std::vector<std::unique_ptr<Connection>> idle_;
  std::deque<Waiter*> line_;
};

}  // namespace sluice::detail::redis
