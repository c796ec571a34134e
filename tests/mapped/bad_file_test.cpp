#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <string>
#include <system_error>
#include <vector>

#include "mapped/fixture.hpp"

namespace sluice::testing {
namespace {

using ::testing::HasSubstr;

class MappedBadFile : public MappedFixture {
 protected:
  std::string good_bytes() {
    EXPECT_TRUE(open(Rate{10, 1h}).allow("key"));
    return read_bytes(path);
  }

  /// Expects that such a file is refused by name and left as it is. Returns the message.
  std::string refusal_of(const std::string& bytes) {
    write_bytes(path, bytes);
    std::string message;
    try {
      open(Rate{10, 1h});
    } catch (const MappedFileError& error) {
      message = error.what();
    }
    EXPECT_THAT(message, HasSubstr(path.string())) << "a file of " << bytes.size() << " bytes";
    EXPECT_TRUE(read_bytes(path) == bytes);
    return message;
  }

  /// For a child process: no file may become larger than this.
  static void limit_file_size(std::size_t bytes) {
    std::signal(SIGXFSZ, SIG_IGN);
    const rlimit limit{bytes, bytes};
    ASSERT_EQ(::setrlimit(RLIMIT_FSIZE, &limit), 0);
  }
};

TEST_F(MappedBadFile, OfAnotherProgramIsRefusedAndUntouched) {
  refusal_of("\n");
  refusal_of("name,limit\nalice,10\n");
  refusal_of(std::string(1'000'000, 'x'));
  refusal_of(std::string(100'000, '\0').append("a disk image starts with zeros"));
}

TEST_F(MappedBadFile, ThatIsCutShortIsRefusedAndUntouched) {
  const std::string bytes = good_bytes();
  for (const std::size_t size : {std::size_t{1}, std::size_t{8}, std::size_t{100},
                                 std::size_t{4096}, bytes.size() / 2, bytes.size() - 1}) {
    refusal_of(bytes.substr(0, size));
  }
}

TEST_F(MappedBadFile, OfAnUnknownVersionIsRefusedAndUntouched) {
  std::string bytes = good_bytes();
  constexpr std::size_t version_offset = 8;
  bytes[version_offset] = 99;
  EXPECT_THAT(refusal_of(bytes), HasSubstr("version"));
}

TEST_F(MappedBadFile, ThatIsEmptyCountsAsNew) {
  write_bytes(path, "");
  EXPECT_TRUE(open(Rate{10, 1h}).allow("key"));
  EXPECT_EQ(open(Rate{10, 1h}).used("key"), 1);
}

TEST_F(MappedBadFile, APathThatCannotBeAFileIsAnErrorThatNamesIt) {
  const std::filesystem::path pipe = folder.path() / "pipe";
  ASSERT_EQ(::mkfifo(pipe.c_str(), 0600), 0);
  for (const std::filesystem::path& bad : {folder.path(), folder.path() / "no" / "folder", pipe}) {
    path = bad;
    EXPECT_THAT(
        [&] {
          open(Rate{10, 1h});
        },
        ::testing::ThrowsMessage<std::runtime_error>(HasSubstr(bad.string())));
  }
}

TEST_F(MappedBadFile, NoRoomToCreateIsAnErrorAndALaterTryWorks) {
  for (const std::size_t room : {0U, 10U, 5000U, 100'000U}) {
    std::filesystem::remove(path);
    Child cramped{[&] {
      limit_file_size(room);
      EXPECT_THROW(open(Rate{10, 1h}, {.max_keys = 100'000}), std::system_error);
    }};
    EXPECT_EQ(cramped.wait(), 0);
    EXPECT_TRUE(open(Rate{10, 1h}).allow("key")) << room;
  }
}

TEST_F(MappedBadFile, NoRoomToGrowIsAnErrorThatLeavesTheFileUntouched) {
  const std::string bytes = good_bytes();
  Child cramped{[&] {
    limit_file_size(bytes.size() + 5000);
    EXPECT_THROW(open(Rate{10, 1h}, {.max_keys = 100'000}), std::system_error);
  }};
  EXPECT_EQ(cramped.wait(), 0);
  EXPECT_TRUE(read_bytes(path) == bytes);
}

TEST_F(MappedBadFile, ACallWithNoRoomToGrowThrowsAndTheLimiterGoesOn) {
  const std::string bytes = good_bytes();
  Child cramped{[&] {
    FileLimiter limiter = open(Rate{10, 1h});
    limit_file_size(bytes.size());
    EXPECT_THROW((void)limiter.allow("key", SlidingLog{Rate{1000, 1h}}), std::system_error);
    EXPECT_EQ(limiter.try_acquire("key").remaining, 8);
    limiter.verify();
  }};
  EXPECT_EQ(cramped.wait(), 0);
}

TEST_F(MappedBadFile, OnADiskThatFillsUpEveryPlaceWorksAndGrowthIsAnError) {
  const SharedWithChildren<std::atomic<bool>> has_disk;
  Child user{[&] {
    // Only this process sees the mount.
    *has_disk = ::unshare(CLONE_NEWNS) == 0 &&
                ::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
                ::mount("small", folder.path().c_str(), "tmpfs", 0, "size=4m") == 0;
    if (!*has_disk) return;
    EXPECT_THROW(open(Rate{10, 1h}, {.max_keys = 1'000'000}), std::system_error);
    FileLimiter limiter = open(Rate{10, 1h}, {.max_keys = 1000});
    const std::string bytes = read_bytes(path);
    EXPECT_THROW(open(Rate{10, 1h}, {.max_keys = 1'000'000}), std::system_error);
    write_bytes(folder.path() / "filler", std::string(5'000'000, 'x'));
    EXPECT_THROW(open(Rate{10, 1h}, {.max_keys = 2000}), std::system_error);
    EXPECT_TRUE(read_bytes(path) == bytes);
    for (int key = 0; key < 1000; ++key) {
      ASSERT_TRUE(limiter.allow(numbered("key", key)));
    }
    limiter.flush();
    limiter.verify();
  }};
  EXPECT_EQ(user.wait(), 0);
  if (!*has_disk) GTEST_SKIP() << "this user may not mount a file system";
}

// Writing to a hole of a mapped file on a full disk raises SIGBUS.
TEST_F(MappedBadFile, AllOfTheFileHasItsDiskSpaceFromTheStart) {
  for (const std::size_t max_keys : {1000U, 20'000U}) {
    const FileLimiter limiter = open(Rate{10, 1h}, {.max_keys = max_keys});
    struct stat status {};
    ASSERT_EQ(::stat(path.c_str(), &status), 0);
    EXPECT_GE(status.st_blocks * 512, status.st_size);
  }
}

/// Damages a file in one of several ways, mostly near the bytes that are in use.
void mutate(std::string& bytes, const std::vector<std::size_t>& in_use, Dice& dice) {
  constexpr std::array<std::uint64_t, 8> extremes{
      0, 1, 0x7fff'ffff, 0xffff'ffff, 1ULL << 32, (1ULL << 63) - 1, 1ULL << 63, ~0ULL};
  const auto pick = [&] {
    const std::size_t near = dice.one_in(4) ? dice.below(256U) : in_use[dice.below(in_use.size())];
    return std::min(near + (dice.one_in(2) ? dice.below(16U) : 0), bytes.size() - 8);
  };
  const std::size_t offset = pick();
  const std::size_t word = offset / 8 * 8;
  const std::size_t length = std::min(8 * (1 + dice.below<std::size_t>(64)), bytes.size() - word);
  switch (dice.below(6)) {
    case 0: bytes[offset] = static_cast<char>(bytes[offset] ^ (1 << dice.below(8))); break;
    case 1: bytes[offset] = static_cast<char>(dice.below(256)); break;
    case 2: std::memcpy(&bytes[word], &extremes[dice.below(extremes.size())], 8); break;
    case 3: std::memmove(&bytes[word], &bytes[pick() / 8 * 8], 8); break;
    case 4: std::memset(&bytes[word], dice.one_in(2) ? 0 : 0xff, length); break;
    default: std::memmove(&bytes[word], &bytes[std::min(pick() / 8 * 8, word)], length); break;
  }
}

class MappedFuzz : public MappedFixture {
 protected:
  static constexpr int keys = 24;

  static AnyAlgorithm rule_of(int key) {
    return nth_algorithm(static_cast<std::uint64_t>(key), Rate{10, 1min});
  }

  FileLimiter open_with(std::size_t max_keys) const {
    return open(rule_of(0), {.max_keys = max_keys, .when_full = WhenFull::share});
  }

  /// A full table with every algorithm, blocks, open permits and a used overflow limit.
  std::string varied_bytes() {
    FileLimiter limiter = open_with(keys);
    std::vector<Permit<>> permits;
    for (int call = 0; call < 3 * (keys + 1); ++call) {
      const int key = call % (keys + 1);
      clock.advance(100ms);
      permits.push_back(limiter.try_reserve(numbered("key", key), 2, rule_of(key)));
      if (key % 5 == 0) limiter.block_for(numbered("key", key), 20s);
      if (key % 2 == 0) permits.pop_back();
    }
    return read_bytes(path);
  }

  /// Returns whether any call said that the file is damaged.
  bool use_everything(Dice& dice) {
    bool has_met_damage = false;
    const auto attempt = [&](const auto& call) {
      try {
        call();
      } catch (const MappedFileError&) {
        has_met_damage = true;
      }
    };
    attempt([&] {
      FileLimiter limiter = open_with(dice.one_in(4) ? 10 * keys : keys);
      for (int number = 0; number < keys + 4; ++number) {
        const std::string key = numbered("key", number);
        const AnyAlgorithm rule = rule_of(dice.one_in(4) ? dice.below(keys) : number);
        attempt([&] {
          const Decision decision = limiter.peek(key, 3, rule);
          EXPECT_GE(decision.retry_after, 0s);
          EXPECT_GE(decision.remaining, 0);
          EXPECT_LE(decision.remaining, 10);
          limiter.try_reserve(key, 2, rule).settle(dice.below(4));
        });
        if (dice.one_in(8)) attempt([&] { limiter.reset(key); });
        if (dice.one_in(8)) attempt([&] { limiter.block_for(key, 1s); });
        if (dice.one_in(8)) clock.advance(dice.below(40) * 1s);
      }
      if (dice.one_in(8)) attempt([&] { limiter.charge("key1", 1, SlidingLog{Rate{60, 1s}}); });
      attempt([&] { static_cast<void>(limiter.size()); });
      limiter.verify();
    });
    return has_met_damage;
  }
};

TEST_F(MappedFuzz, AMutatedFileGivesAnErrorOrAnAnswerAndNeverACrashOrAHang) {
  const std::string good = varied_bytes();
  const Duration start = clock.now().time_since_epoch();
  std::vector<std::size_t> in_use;
  for (std::size_t offset = 0; offset < good.size(); ++offset) {
    if (good[offset] != 0) in_use.push_back(offset);
  }
  constexpr int batch = 1000;
  const SharedWithChildren<std::atomic<int>> seed;
  const SharedWithChildren<std::atomic<int>> refused;
  for (int run = 0; run < run_length(); ++run) {
    Child user{[&] {
      for (; *seed < (run + 1) * batch; ++*seed) {
        Dice dice{*seed};
        std::string bytes = good;
        for (int count = 1 << dice.below(4); count > 0; --count) {
          mutate(bytes, in_use, dice);
        }
        write_bytes(path, bytes);
        clock.set(start);
        *refused += use_everything(dice) ? 1 : 0;
        if (HasFailure()) return;
      }
    }};
    ASSERT_EQ(user.wait(), 0) << "seed " << *seed;
  }
  EXPECT_GT(*refused, *seed / 4);
  EXPECT_LT(*refused, *seed);
}

}  // namespace
}  // namespace sluice::testing
