#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include <sluice/base/backoff.hpp>
#include <sluice/lock/mutex.hpp>

namespace sluice::detail {

/// Locks that keys share by their hash, of which a thread can hold several.
class KeyLocks {
  static constexpr std::size_t word_bits = 64;
  static constexpr std::size_t word_count = 4;

 public:
  class Set {
   public:
    void add(std::uint64_t hash) noexcept {
      words_[number_of(hash) / word_bits] |= std::uint64_t{1} << number_of(hash) % word_bits;
    }

   private:
    friend KeyLocks;

    std::array<std::uint64_t, word_count> words_{};
  };

  /// All threads lock in rising order, so none waits for another in a circle.
  class Guard {
   public:
    Guard(KeyLocks& locks, const Set& set) : locks_{locks}, set_{set} {
      locks_.for_each(set_, [](Mutex& mutex) { mutex.lock(); });
    }
    Guard(const Guard&) = delete;
    Guard& operator=(const Guard&) = delete;
    ~Guard() {
      locks_.for_each(set_, [](Mutex& mutex) { mutex.unlock(); });
    }

   private:
    KeyLocks& locks_;
    Set set_;
  };

  [[nodiscard]] bool is_taken(std::uint64_t hash) const noexcept {
    return locks_[number_of(hash)].mutex.is_held();
  }

 private:
  static constexpr std::size_t number_of(std::uint64_t hash) noexcept {
    return static_cast<std::size_t>(hash % (word_count * word_bits));
  }

  struct alignas(cache_line) Lock {
    Mutex mutex;
  };

  template <class Visit>
  void for_each(const Set& set, Visit visit) {
    for (std::size_t index = 0; index < word_count; ++index) {
      for (std::uint64_t word = set.words_[index]; word != 0; word &= word - 1) {
        visit(locks_[index * word_bits + static_cast<std::size_t>(std::countr_zero(word))].mutex);
      }
    }
  }

  std::array<Lock, word_count * word_bits> locks_;
};

}  // namespace sluice::detail
