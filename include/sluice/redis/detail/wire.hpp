#pragma once

#include <array>
#include <bit>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include <sluice/algorithm/any_algorithm.hpp>
#include <sluice/algorithm/detail/each_limit.hpp>
#include <sluice/base/duration_text.hpp>
#include <sluice/base/refuse.hpp>
#include <sluice/base/saturate.hpp>
#include <sluice/redis/detail/lua/script.hpp>
#include <sluice/redis/script_runner.hpp>
#include <sluice/types/units.hpp>

namespace sluice::detail {

enum class ScriptCommand : char {
  peek,
  acquire,
  acquire_up_to,
  reserve,
  charge,
  settle,
  block,
  reset,
  lease,
  together
};

}  // namespace sluice::detail

// Numbers and rules as the script reads them. A rule's bytes are part of the stored format.
namespace sluice::detail::wire {

/// Offsets in a call's first argument: after the command come the time, the expiry margin and a
/// block's length, and two flags. Under `together` each limit's command follows.
struct Head {
  static constexpr std::size_t follows_clock = 25;
  static constexpr std::ptrdiff_t parts = 27;
  /// Added to the command of a limit that denies no other.
  static constexpr char is_shadow = 16;
};

/// A generation and a serial number.
inline constexpr std::size_t ticket_size = 16;

/// Offsets in a limit's argument, after its rule. Then come a generation and any boundaries.
struct Argument {
  static constexpr std::size_t cost = 26;
  static constexpr std::size_t reserved = 34;
  static constexpr std::size_t ticket = 42;
  static constexpr std::size_t ahead = 58;
};

/// The reply to a plain admission: the usage, the time to reset, a ticket, and the window.
struct PlainReply {
  static constexpr std::size_t ticket = 16;
  static constexpr std::size_t size = 40;
};

/// Any other reply has the clash and its age, the block, the lag and the cost granted. Then for
/// each limit come its wait, usage and time to reset, a ticket, the cost admitted, a lease's next
/// wait, and the window, which is 0 if it is the rule's.
struct LimitReply {
  static constexpr std::size_t first = 40;
  static constexpr std::size_t ticket = 24;
  static constexpr std::size_t admitted = 40;
  static constexpr std::size_t size = 64;
};

inline bool is_together(const ScriptCall& call) noexcept {
  return call.arguments.front().front() == static_cast<char>(ScriptCommand::together);
}

/// Costs and microseconds saturate here, so that the script's sums stay exact.
inline constexpr std::int64_t max_number = std::int64_t{1} << 51;

/// A whole number as a little-endian double.
inline void put(std::string& bytes, std::int64_t number) {
  auto bits = std::bit_cast<std::uint64_t>(static_cast<double>(number));
  for (std::size_t byte = 0; byte < sizeof bits; ++byte, bits >>= 8) {
    bytes.push_back(static_cast<char>(bits & 0xff));
  }
}

/// What no script of ours returns is read as 0.
inline std::int64_t take(std::string_view& bytes) noexcept {
  std::uint64_t bits = 0;
  for (std::size_t byte = sizeof bits; byte-- > 0;) {
    bits = bits << 8 | static_cast<unsigned char>(bytes[byte]);
  }
  bytes.remove_prefix(sizeof bits);
  const auto number = std::bit_cast<double>(bits);
  return number >= 0 && number <= 0x1p53 ? static_cast<std::int64_t>(number) : 0;
}

inline std::int64_t number_at(std::string_view bytes, std::size_t offset) noexcept {
  bytes.remove_prefix(offset);
  return take(bytes);
}

inline void replace(std::string& bytes, std::size_t offset, std::int64_t number) {
  std::string written;
  put(written, number);
  bytes.replace(offset, written.size(), written);
}

inline std::int64_t whole_microseconds(std::string_view name, Duration length) {
  constexpr std::chrono::microseconds unit{1};
  if ((length % unit).count() != 0) {
    refuse(std::string{name}
               .append(" is ")
               .append(duration_text(length))
               .append(", but in Redis it must be a whole number of microseconds"));
  }
  return length / unit;
}

template <NamedAlgorithm A>
void put_rule(std::string& bytes, const A& rule) {
  const StoredOptions options = A::Identity::stored_options(rule);
  bytes.push_back(static_cast<char>(A::Identity::stored_number));
  put(bytes, rule.rate().limit());
  put(bytes, whole_microseconds("the window", rule.window()));
  put(bytes, options.count + whole_microseconds("the offset", options.offset));
  bytes.push_back(options.flag ? '\1' : '\0');
}

/// A sliding window is stored as a ring with a bucket for each microsecond, and a flag of its own.
/// So the two count in the same keys, also while releases with either as their default overlap.
inline void put_rule(std::string& bytes, const SlidingWindow& rule) {
  const std::int64_t window = whole_microseconds("the window", rule.window());
  bytes.push_back(static_cast<char>(RingWindow::Identity::stored_number));
  put(bytes, rule.capacity());
  put(bytes, window);
  put(bytes, window);
  bytes.push_back('\2');
}

inline void put_rule(std::string& bytes, const AnyAlgorithm& rule) {
  rule.visit([&]<class A>(const A& chosen) {
    if (!lua::has_script<A>) refuse(std::string{"Redis has no script for "}.append(rule.name()));
    put_rule(bytes, chosen);
  });
}

/// The stored number of each limit's algorithm.
template <class A>
std::string algorithms_of(const A& rule) {
  std::string numbers;
  for_each_rule(rule, [&](const auto& limit, std::size_t index) {
    put_rule(numbers, limit);
    numbers.resize(index + 1);
  });
  return numbers;
}

template <class... A>
constexpr std::array<int, sizeof...(A)> stored_numbers(
    std::type_identity<BasicAnyAlgorithm<A...>> /*all*/) noexcept {
  return {A::Identity::stored_number...};
}

/// For an algorithm that has them. They lie around the caller's time, or else this machine's.
template <NamedAlgorithm A>
void put_boundaries([[maybe_unused]] std::string& bytes, [[maybe_unused]] const A& rule,
                    [[maybe_unused]] std::optional<Duration> now) {
  if constexpr (requires { A::Identity::boundaries(rule, *now); }) {
    if (!now) now = to_duration(std::chrono::system_clock::now().time_since_epoch());
    for (const auto boundary : A::Identity::boundaries(rule, *now)) {
      put(bytes, std::chrono::microseconds{boundary.time_since_epoch()}.count());
    }
  }
}

inline void put_boundaries(std::string& bytes, const AnyAlgorithm& rule,
                           std::optional<Duration> now) {
  rule.visit([&](const auto& chosen) { put_boundaries(bytes, chosen, now); });
}

}  // namespace sluice::detail::wire
