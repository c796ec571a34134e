#include <gtest/gtest.h>

#include <array>
#include <bit>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include <sluice/sluice.hpp>

#include "support/watched_heap.hpp"

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

/// What the table has done with keys. A long run of neighbours shows as moves, and equal hashes as
/// comparisons.
struct KeyWork {
  std::size_t comparisons = 0;
  std::size_t moves = 0;
};

struct Account {
  Account(std::uint64_t account_number, KeyWork& key_work)
      : number{account_number}, work{&key_work} {}
  Account(const Account&) = default;
  Account(Account&& other) noexcept : number{other.number}, work{other.work} { ++work->moves; }

  bool operator==(const Account& other) const {
    ++work->comparisons;
    return number == other.number;
  }

  std::uint64_t number;
  KeyWork* work;
};

/// A name in which only the part before the dot matters.
struct Host {
  std::string name;

  operator std::string_view() const { return name; }
  [[nodiscard]] std::string stem() const { return name.substr(0, name.find('.')); }
  bool operator==(const Host& other) const { return stem() == other.stem(); }
};

}  // namespace
}  // namespace sluice::testing

template <>
struct std::hash<sluice::testing::Account> {
  std::size_t operator()(const sluice::testing::Account& key) const { return key.number; }
};

template <>
struct std::hash<sluice::testing::Host> {
  std::size_t operator()(const sluice::testing::Host& key) const {
    return std::hash<std::string>{}(key.stem());
  }
};

namespace sluice::testing {
namespace {

template <class Key, class Hash = SeededHash>
using OncePerKey = KeyedLimiter<Key, FixedWindow, ManualClock, NoLock, Hash>;

constexpr Rate once{1, 1s};

static_assert(PerKeyLimiter<KeyedLimiter<int>, int>);
static_assert(PerKeyLimiter<KeyedLimiter<std::string>, std::string_view>);

TEST(KeyTypes, AnyIntegerIsAKey) {
  using Limits = std::numeric_limits<std::int64_t>;
  OncePerKey<std::int64_t> limiter{once};
  for (const bool is_first : {true, false}) {
    for (const auto key : std::array<std::int64_t, 5>{0, 1, -1, Limits::min(), Limits::max()}) {
      EXPECT_EQ(limiter.allow(key), is_first) << key;
    }
  }
}

TEST(KeyTypes, StringsThatDifferInOneByteOrInLengthAreDifferentKeys) {
  OncePerKey<std::string> limiter{once};
  for (const bool is_first : {true, false}) {
    for (std::size_t length = 0; length < 40; ++length) {
      for (std::size_t changed = 0; changed <= length; ++changed) {
        std::string key(length, '\0');
        if (changed < length) key[changed] = '\xff';
        ASSERT_EQ(limiter.allow(key), is_first) << length << ", " << changed;
      }
    }
  }
}

TEST(KeyTypes, StringsOfEveryLengthAndLastByteComeBackAsTheyWere) {
  OncePerKey<std::string> limiter{once};
  std::set<std::string> keys{""};
  for (std::size_t length = 21; length < 27; ++length) {
    for (int last = 0; last < 256; ++last) {
      keys.insert(std::string(length, 'k') + static_cast<char>(last));
    }
  }
  for (const std::string& key : keys) {
    ASSERT_TRUE(limiter.allow(key));
  }
  std::set<std::string> seen;
  limiter.for_each([&](const std::string& key, Cost) { seen.insert(key); });
  EXPECT_EQ(seen, keys);
}

TEST(KeyTypes, AStringIsCopiedOnceAndThenLookedUpWithoutAllocating) {
  OncePerKey<std::string> limiter{once};
  constexpr const char* text = "a key that is too long to fit inside a std::string";
  std::string buffer = text;
  ASSERT_TRUE(limiter.allow(buffer));
  buffer.front() = 'A';

  const std::size_t before = allocation_count();
  EXPECT_FALSE(limiter.allow(text));
  EXPECT_FALSE(limiter.try_acquire(std::string_view{text}));
  EXPECT_EQ(limiter.used(text), 1);
  EXPECT_TRUE(limiter.peek(buffer));
  EXPECT_FALSE(limiter.allow_n(buffer, 2));
  limiter.reset(text);
  EXPECT_EQ(allocation_count(), before);
}

TEST(KeyTypes, AStringThatAFullTableTurnsAwayIsNotCopied) {
  OncePerKey<std::string> limiter{once, {.max_keys = 1, .when_full = WhenFull::deny}};
  ASSERT_TRUE(limiter.allow("first"));
  ASSERT_FALSE(limiter.allow("second"));  // the table may prepare itself for being full
  const std::size_t before = allocation_count();
  EXPECT_FALSE(limiter.allow("a key that is too long to fit inside a std::string"));
  EXPECT_EQ(allocation_count(), before);
}

using Parts = std::tuple<Account, std::pair<std::string, std::string>>;

TEST(KeyTypes, KeysMadeOfPartsDifferByWhereThePartsEnd) {
  KeyWork work;
  OncePerKey<Parts> limiter{once};
  for (const bool is_first : {true, false}) {
    EXPECT_EQ(limiter.allow({{1, work}, {"ab", "c"}}), is_first);
    EXPECT_EQ(limiter.allow({{1, work}, {"a", "bc"}}), is_first);
    EXPECT_EQ(limiter.allow({{1, work}, {"bc", "a"}}), is_first);
    EXPECT_EQ(limiter.allow({{1, work}, {"abc", ""}}), is_first);
    EXPECT_EQ(limiter.allow({{2, work}, {"abc", ""}}), is_first);
  }
  EXPECT_EQ(work.comparisons, 5U);  // their hashes differ too
}

TEST(KeyTypes, AUsersHashIsUsedAndEqualHashesStillKeepKeysApart) {
  struct Point {
    int x;
    int y;
    bool operator==(const Point&) const = default;
  };
  int hashed = 0;
  const auto by_x = [&hashed](const Point& point) {
    ++hashed;
    return static_cast<std::size_t>(point.x);
  };
  ManualClock clock;
  OncePerKey<Point, decltype(by_x)> limiter{once, {.max_keys = 200}, clock, by_x};
  for (int round = 0; round < 4; ++round) {
    const bool is_first = round % 2 == 0;
    if (is_first) clock.advance(1s);
    for (int index = 0; index < 200; ++index) {
      ASSERT_EQ(limiter.allow({index % 3, index + round / 2 * 100}), is_first) << index;
    }
  }
  EXPECT_EQ(hashed, 800);
}

TEST(KeyTypes, AUsersTypeThatConvertsToTextIsStillHashedByItsOwnStdHash) {
  OncePerKey<Host> limiter{once};
  EXPECT_TRUE(limiter.allow({"mail.north"}));
  EXPECT_FALSE(limiter.allow({"mail.south"}));
}

constexpr std::uint64_t chosen_keys = 2048;

void expect_little_work_for(const std::function<Parts(std::uint64_t, KeyWork&)>& chosen_key) {
  KeyWork work;
  KeyWork making;
  OncePerKey<Parts> limiter{once};
  for (const bool is_first : {true, false}) {
    for (std::uint64_t index = 0; index < chosen_keys; ++index) {
      Parts key = chosen_key(index, making);
      std::get<Account>(key).work = &work;
      ASSERT_EQ(limiter.allow(key), is_first);
    }
  }
  EXPECT_LT(work.comparisons, 2 * chosen_keys);
  EXPECT_LT(work.moves, 30 * chosen_keys);
}

TEST(CollidingKeys, NumbersThatShareABucketOfAnyUsualTableCostNoMoreWork) {
  for (const std::uint64_t stride : {1ULL, 2357ULL, 1ULL << 16, 1ULL << 32, 1ULL << 52}) {
    SCOPED_TRACE(stride);
    expect_little_work_for([&](std::uint64_t index, KeyWork& work) {
      return Parts{{index * stride, work}, {}};
    });
  }
}

#ifdef __GLIBCXX__
/// This library's hash scrambles each 8-byte word reversibly, and a flip of the top bit in one
/// scrambled word is undone by the same flip in the next.
std::string text_with_the_same_std_hash(std::uint64_t index) {
  constexpr std::uint64_t inverse_of_multiplier = 0x5f7a'0ea7'e59b'19bd;
  std::string text;
  for (std::uint64_t bit = 1; bit < chosen_keys; bit *= 2) {
    std::uint64_t word = ((index & bit) != 0 ? 1ULL << 63 : 0) * inverse_of_multiplier;
    word = (word ^ word >> 47) * inverse_of_multiplier;
    const auto bytes = std::bit_cast<std::array<char, 8>>(word);
    text.append(bytes.data(), bytes.size()).append(bytes.data(), bytes.size());
  }
  return text;
}

TEST(CollidingKeys, StringsWithOneStdHashCostNoMoreWork) {
  std::set<std::size_t> hashes;
  expect_little_work_for([&](std::uint64_t index, KeyWork& work) {
    const std::string text = text_with_the_same_std_hash(index);
    hashes.insert(std::hash<std::string>{}(text));
    return Parts{{0, work}, {text, ""}};
  });
  EXPECT_EQ(hashes.size(), 1U);
}
#endif

}  // namespace
}  // namespace sluice::testing
