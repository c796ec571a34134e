#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string_view>
#include <unordered_map>

#include <absl/container/flat_hash_map.h>
#include <absl/hash/hash.h>
#include <folly/TokenBucket.h>

#include <sluice/sluice.hpp>

// A limit for each key, four ways, all on std::chrono::steady_clock.
namespace sluice::bench {

/// Never reached, and so slow to refill that a key stays live after its first, large charge.
inline constexpr Rate key_rate{1'000'000'000, Rate::max_window};
inline constexpr Cost first_charge = 1'000'000;

template <class Key>
class Ours {
 public:
  explicit Ours(std::size_t keys)
      : limiter_{key_rate, {.max_keys = std::max<std::size_t>(keys, 1'000'000)}} {}

  template <class View>
  bool allow_n(View key, Cost cost) {
    return limiter_.allow_n(key, cost);
  }

 private:
  KeyedLimiter<Key, TokenBucket> limiter_;
};

/// `KeyedLimiter` with no further template argument. Its limit is never reached.
template <class Key>
class OursByDefault {
 public:
  explicit OursByDefault(std::size_t keys)
      : limiter_{Rate{key_rate.limit(), std::chrono::minutes{1}},
                 {.max_keys = std::max<std::size_t>(keys, 1'000'000),
                  .keep_idle = std::chrono::hours{1}}} {}

  /// A key's first call counts 1 like the others, as a client's would.
  template <class View>
  bool allow_n(View key, Cost /*cost*/) {
    return limiter_.allow(key);
  }

 private:
  KeyedLimiter<Key> limiter_;
};

class FollyBucket {
 public:
  bool consume(Cost cost) { return bucket_.consume(static_cast<double>(cost), per_second, burst); }

 private:
  static constexpr double seconds = std::chrono::duration<double>{key_rate.window()}.count();
  static constexpr double burst = key_rate.limit();
  static constexpr double per_second = burst / seconds;

  folly::DynamicTokenBucket bucket_{-seconds};  // full
};

template <class Key>
class OneMutex {
 public:
  explicit OneMutex(std::size_t /*keys*/) {}

  template <class View>
  bool allow_n(View key, Cost cost) {
    const std::lock_guard guard{mutex_};
    auto found = buckets_.find(key);
    if (found == buckets_.end()) found = buckets_.try_emplace(Key{key}).first;
    return found->second.consume(cost);
  }

 private:
  struct Hash : std::hash<std::string_view>, std::hash<std::uint64_t> {
    using is_transparent = void;
    using std::hash<std::string_view>::operator();
    using std::hash<std::uint64_t>::operator();
  };

  std::mutex mutex_;
  std::unordered_map<Key, FollyBucket, Hash, std::equal_to<>> buckets_;
};

template <class Key>
class AbslShards {
 public:
  explicit AbslShards(std::size_t /*keys*/) {}

  bool allow_n(std::uint64_t key, Cost cost) { return charge(key, cost); }
  bool allow_n(std::string_view key, Cost cost) {
    return charge(absl::string_view{key.data(), key.size()}, cost);
  }

 private:
  struct alignas(64) Shard {
    std::mutex mutex;
    absl::flat_hash_map<Key, FollyBucket> buckets;
  };

  template <class View>
  bool charge(View key, Cost cost) {
    Shard& shard = shards_[absl::Hash<View>{}(key) >> 58];  // the map uses the low bits
    const std::lock_guard guard{shard.mutex};
    return shard.buckets[key].consume(cost);
  }

  std::array<Shard, 64> shards_;
};

}  // namespace sluice::bench
