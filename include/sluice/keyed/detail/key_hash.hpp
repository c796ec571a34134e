#pragma once

#include <array>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include <sluice/base/compiler.hpp>
#include <sluice/base/wide.hpp>
#include <sluice/keyed/seeded_hash.hpp>

namespace sluice::detail {

/// Equal exactly when their bytes are. A type that only converts to text may have another `==`.
template <class T>
concept Text = std::same_as<T, std::string_view> || std::same_as < T,
        std::basic_string < char, std::char_traits<char>,
typename T::allocator_type >> ;

template <class T>
concept TupleLike = requires {
  std::tuple_size<T>::value;
};

template <class T>
concept SmallInteger = (std::integral<T> || std::is_enum_v<T>)&&sizeof(T) <= sizeof(std::uint64_t);

template <class T>
constexpr bool has_seeded_hash() {
  if constexpr (SmallInteger<T> || Text<T> || std::is_default_constructible_v<std::hash<T>>) {
    return true;
  } else if constexpr (TupleLike<T>) {
    return []<std::size_t... index>(std::index_sequence<index...>) {
      return (has_seeded_hash<std::remove_cv_t<std::tuple_element_t<index, T>>>() && ...);
    }
    (std::make_index_sequence<std::tuple_size_v<T>>{});
  } else {
    return false;
  }
}

/// Whether a key, or a part of it, only points to its text.
template <class T>
inline constexpr bool borrows_text =
    std::same_as<T, std::string_view> || std::same_as<T, const char*> || std::same_as<T, char*>;
template <class... T>
inline constexpr bool borrows_text<std::tuple<T...>> = (borrows_text<T> || ...);
template <class First, class Second>
inline constexpr bool borrows_text<std::pair<First, Second>> =
    borrows_text<std::tuple<First, Second>>;
template <class T, std::size_t count>
inline constexpr bool borrows_text<std::array<T, count>> = borrows_text<T>;

template <class Hash, class Key>
concept HashFor = (std::same_as<Hash, SeededHash> && has_seeded_hash<Key>()) ||
                  std::is_invocable_r_v<std::uint64_t, const Hash&, const Key&>;

/// What a call takes: a `string_view` for a string, if the hash can do with one.
template <class Key, class Hash>
using KeyView =
    std::conditional_t<std::same_as<Key, std::string> && HashFor<Hash, std::string_view>,
                       std::string_view, const Key&>;

/// Each input word meets a secret before it is multiplied, so no collision holds for every table.
/// It is not a cryptographic hash; the table never shows its values.
template <class Hash>
class KeyHasher {
 public:
  /// The secrets come from what differs between runs and tables, and cannot be seen from outside:
  /// two clocks to the nanosecond, and an address.
  explicit KeyHasher(Hash hash) : hash_{std::move(hash)} {
    const auto ticks = [](auto time) {
      return static_cast<std::uint64_t>(time.time_since_epoch().count());
    };
    const std::uint64_t address = reinterpret_cast<std::uintptr_t>(this);
    first_secret_ = spread(spread(address) + ticks(std::chrono::steady_clock::now()));
    second_secret_ = spread(first_secret_ + ticks(std::chrono::system_clock::now()));
  }

  [[nodiscard]] const Hash& hash() const noexcept { return hash_; }
  [[nodiscard]] std::array<std::uint64_t, 2> secret() const noexcept {
    return {first_secret_, second_secret_};
  }

  template <class Key>
  [[nodiscard]] SLUICE_INLINE std::uint64_t operator()(const Key& key) const {
    if constexpr (std::same_as<Hash, SeededHash>) {
      return spread(absorb(0, key));
    } else {
      return spread(absorb(0, static_cast<std::uint64_t>(hash_(key))));
    }
  }

 private:
  static constexpr std::uint64_t golden_ratio = 0x9e37'79b9'7f4a'7c15;

  static constexpr std::uint64_t fold(std::uint64_t a, std::uint64_t b) noexcept {
    const Wide product = multiply(a, b);
    return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64);
  }

  static constexpr std::uint64_t spread(std::uint64_t value) noexcept {
    return fold(value, golden_ratio);
  }

  [[nodiscard]] std::uint64_t mix(std::uint64_t state, std::uint64_t a,
                                  std::uint64_t b) const noexcept {
    return fold(a ^ first_secret_, b ^ second_secret_ ^ state);
  }

  template <class T>
  [[nodiscard]] SLUICE_INLINE std::uint64_t absorb(std::uint64_t state, const T& part) const {
    if constexpr (SmallInteger<T>) {
      return mix(state, static_cast<std::uint64_t>(part), 0);
    } else if constexpr (Text<T>) {
      return absorb_text(state, part);
    } else if constexpr (std::is_default_constructible_v<std::hash<T>>) {
      return mix(state, std::hash<T>{}(part), 0);
    } else if constexpr (TupleLike<T>) {
      std::apply([&](const auto&... each) { ((state = absorb(state, each)), ...); }, part);
      return state;
    } else {
      return state;  // The limiter has refused this key, and a second error would bury its message.
    }
  }

  template <class Word>
  static std::uint64_t load(const char* bytes) noexcept {
    Word word = 0;
    std::memcpy(&word, bytes, sizeof word);
    return word;
  }

  /// The length goes in first, so the reads of the last bytes may overlap.
  [[nodiscard]] std::uint64_t absorb_text(std::uint64_t state,
                                          std::string_view text) const noexcept {
    state = mix(state, text.size(), 0);
    for (; text.size() > 16; text.remove_prefix(16)) {
      state = mix(state, load<std::uint64_t>(&text[0]), load<std::uint64_t>(&text[8]));
    }
    const auto both_ends = [&]<class Word>(Word) {
      return mix(state, load<Word>(&text[0]), load<Word>(&text[text.size() - sizeof(Word)]));
    };
    if (text.size() >= 8) return both_ends(std::uint64_t{});
    if (text.size() >= 4) return both_ends(std::uint32_t{});
    if (text.size() >= 2) return both_ends(std::uint16_t{});
    return text.empty() ? state : both_ends(std::uint8_t{});
  }

  SLUICE_NO_UNIQUE_ADDRESS Hash hash_;
  std::uint64_t first_secret_;
  std::uint64_t second_secret_;
};

}  // namespace sluice::detail
