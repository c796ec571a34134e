#pragma once

#include <cstdint>
#include <mutex>
#include <optional>

#include <sluice/redis/detail/client/socket.hpp>

namespace sluice::detail::redis {

/// Keeps calls from each waiting out a server that does not answer. Only slow failures trip it: a
/// refused connection costs little, and trying again lets the first call after a restart work.
class Breaker {
 public:
  enum class Entry : std::uint8_t { usual, probe, barred };

  /// Whoever gets `probe` must call `end_probe`.
  Entry enter(Time time) {
    const std::lock_guard guard{mutex_};
    if (!barred_until_) return Entry::usual;
    if (is_probing_ || time < *barred_until_) return Entry::barred;
    is_probing_ = true;
    return Entry::probe;
  }

  void trip(Time until) {
    const std::lock_guard guard{mutex_};
    barred_until_ = until;
  }

  void end_probe(bool was_prompt) {
    const std::lock_guard guard{mutex_};
    is_probing_ = false;
    if (was_prompt) barred_until_.reset();
  }

  [[nodiscard]] bool is_tripped() const {
    const std::lock_guard guard{mutex_};
    return barred_until_.has_value();
  }

 private:
  mutable std::mutex mutex_;
  std::optional<Time> barred_until_;
  bool is_probing_ = false;
};

}  // namespace sluice::detail::redis
