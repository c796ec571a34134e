#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include <sluice/rate_limiter.hpp>

#include "pick/traffic/calls_by_key.hpp"
#include "pick/traffic/traffic.hpp"

namespace sluice::pick {

struct DeniedClient {
  std::string key;  ///< the log's own bytes, which every output must escape
  std::int64_t calls = 0;
  std::int64_t denied = 0;
  Duration longest_wait{};
  Duration total_wait{};  ///< waits that overlap count once
};

/// Who was denied. A wait is a denial's retry_after; a call dearer than the limit has none.
struct Waits {
  std::int64_t clients_denied = 0;
  Duration longest{};  ///< the measure of smoothness: the longest that anyone was shut out
  Duration mean{};
  std::vector<DeniedClient> most_denied{};  ///< the most denials first, then by key
};

inline constexpr std::size_t most_denied_listed = 10;

/// Collects the denials of one replay, key by key and each key's in time order.
class WaitTally {
 public:
  explicit WaitTally(const Traffic& traffic) : traffic_{&traffic} {}

  /// `call` is one of `calls`.
  void note_denial(Calls calls, const Call& call, const Decision& decision);
  [[nodiscard]] Waits finish() const;

 private:
  struct KeyTally {
    KeyId key = 0;
    std::int64_t calls = 0;
    std::int64_t denied = 0;
    Duration longest_wait{};
    Duration total_wait{};
    Duration waits_until = Duration::min();
  };

  const Traffic* traffic_;
  std::vector<KeyTally> denied_;
  std::int64_t waits_ = 0;
  double waited_ns_ = 0;  // a sum that may pass the range of a Duration
};

/// Rounded for reading, such as "4.5 s".
[[nodiscard]] std::string wait_text(Duration wait);

}  // namespace sluice::pick
