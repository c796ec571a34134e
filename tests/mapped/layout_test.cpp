#include <gtest/gtest.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <span>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>

#include <sluice/mapped.hpp>
#include <sluice/sluice.hpp>

// Users' files outlive releases. A pinned file is its size, and then the offset and value of each
// word that is not 0. Release 1.1 wrote written-by-1.1.txt, so that must never change.
namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

class MappedLayout : public ::testing::Test {
 protected:
  using Any = MappedLimiter<AnyAlgorithm, ManualClock>;
  using Two = MappedLimiter<AllOf<AnyAlgorithm, AnyAlgorithm>, ManualClock>;

  static constexpr Rate rate{10, 1min};
  static constexpr Rate large_rate{100'000, 1min};

  void SetUp() override { clock.set(1'800'000'000s); }
  void TearDown() override { std::filesystem::remove(path); }

  static AnyAlgorithm rule_named(std::string_view name) {
    return {name, rate, {.alignment = Alignment::clock, .offset = 5s, .buckets = 6, .burst = 12}};
  }

  static AllOf<AnyAlgorithm, AnyAlgorithm> two_limits() {
    return {FixedWindow{rate}, TokenBucket{large_rate}};
  }

  static std::string pinned(const std::string& name) {
    std::ostringstream text;
    text << std::ifstream{SLUICE_PINNED_FILES "/" + name}.rdbuf();
    return text.str();
  }

  void write_words(const std::string& listing) const {
    std::istringstream text{listing};
    std::uint64_t size = 0;
    text >> size;
    std::ofstream file{path, std::ios::binary};
    std::streamoff offset = 0;
    for (std::uint64_t word = 0; text >> std::dec >> offset >> std::hex >> word;) {
      file.seekp(offset).write(reinterpret_cast<const char*>(&word), sizeof word);
    }
    file.close();
    std::filesystem::resize_file(path, size);
  }

  /// Leaves out the mutexes and their kind, which are the C library's.
  [[nodiscard]] std::string read_words() const {
    constexpr std::array<std::size_t, 5> mutexes{64, 65'536 + 64, 65'536 + 192, 65'536 + 832,
                                                 65'536 + 1472};
    std::ostringstream text;
    text << std::filesystem::file_size(path) << '\n';
    std::ifstream file{path, std::ios::binary};
    std::uint64_t word = 0;
    for (std::size_t at = 0; file.read(reinterpret_cast<char*>(&word), sizeof word); at += 8) {
      if (at == 8) word &= 0xffff'ffff;
      for (const std::size_t mutex : mutexes) {
        if (at >= mutex && at < mutex + 56) word = 0;
      }
      if (word != 0) text << std::dec << at << ' ' << std::hex << word << '\n';
    }
    return text.str();
  }

  static constexpr std::array<std::string_view, 6> names{"fixed_window",    "sliding_log",
                                                         "ring_window",     "ring_window_strict",
                                                         "weighted_window", "token_bucket"};

  const std::filesystem::path path =
      std::filesystem::temp_directory_path() / ("sluice-layout-" + std::to_string(::getpid()));
  ManualClock clock;
};

TEST_F(MappedLayout, TheDigestIsSipHash) {
  // From `openssl mac -macopt c-rounds:1 -macopt d-rounds:3 SIPHASH`, with the key 00 01 … 0f.
  const std::array<std::pair<std::string_view, std::string_view>, 6> vectors{{
      {"", "e77ebcb22788a5befd62db6add303001"},
      {"a", "083c37de637c4fa8492fd75d37ae8a67"},
      {"abc", "43753f1546fa1ee8b2d4d501495fd601"},
      {"192.0.2", "a82875ad7d97fecb9eb97aed4373d527"},
      {"192.0.2.1", "1d4ccb761ae7de4aa59a5dcf80d71c66"},
      {"2001:db8:1234:5678::/64", "18edc012864ae26f7494291981f8ecbe"},
  }};
  for (const auto& [key, expected] : vectors) {
    const auto digest = detail::SipHash::of({0x0706'0504'0302'0100, 0x0f0e'0d0c'0b0a'0908}, key);
    std::ostringstream text;
    for (const std::byte byte : std::as_bytes(std::span{digest})) {
      text << std::hex << std::setw(2) << std::setfill('0') << std::to_integer<int>(byte);
    }
    EXPECT_EQ(text.str(), expected) << key;
  }
}

TEST_F(MappedLayout, TheseCallsStillWriteThePinnedFile) {
  // A header with a known secret, and no table yet.
  std::ostringstream header;
  header << "120 0 a00656369756c73 8 1 16 1 24 2 40 656c6261745f6f6e 32 " << std::hex
         << detail::checksum_of(detail::DigestSecret{1, 2});
  write_words(header.str());

  Two two{path, two_limits(), {.max_keys = 200}, clock};
  Any any{path, rule_named("token_bucket"), {.max_keys = 200}, clock};
  for (const Cost cost : {3, 4}) {
    clock.advance(11s);
    for (const std::string_view name : names) {
      EXPECT_TRUE(any.allow_n(name, cost, rule_named(name)));
    }
    EXPECT_TRUE(any.allow_n("wide ring", 1000 * cost, RingWindow{large_rate}));
  }
  for (const Cost cost : {3, 4, 2'000'000}) {
    clock.advance(1ms);
    EXPECT_TRUE(any.allow_n("sliding window", cost, Rate{3'000'000, 1min}));
  }
  EXPECT_TRUE(two.allow_n("two", Costs<2>{1, 500}));
  EXPECT_TRUE(any.block_for("blocked", 1h));
  const Permit<> permit = any.try_reserve("permit", 5);
  EXPECT_TRUE(any.allow_n("permit", 2));
  Any full{path, rule_named("token_bucket"), {.max_keys = 1, .when_full = WhenFull::share}, clock};
  EXPECT_TRUE(full.allow_n("no place", 9));

  const std::string written = read_words();
  EXPECT_EQ(written, pinned("written-today.txt"));
}

TEST_F(MappedLayout, AFileOfRelease11OpensWhole) {
  write_words(pinned("written-by-1.1.txt"));
  clock.advance(22s);
  Any any{path, rule_named("token_bucket"), {.max_keys = 1, .when_full = WhenFull::share}, clock};
  any.verify();
  EXPECT_EQ(any.size(), 10);
  for (const std::string_view name : names) {
    const Cost refilled = name == "token_bucket" ? 1 : 0;
    EXPECT_EQ(any.used(name, rule_named(name)), 7 - refilled) << name;
  }
  EXPECT_EQ(any.used("wide ring", RingWindow{large_rate}), 7000);
  EXPECT_EQ(any.peek("blocked").retry_after, 1h);
  EXPECT_EQ(any.used("permit"), 7);
  EXPECT_EQ(any.peek("no place").remaining, 3);
  const Two two{path, two_limits(), {.max_keys = 200}, clock};
  EXPECT_EQ(two.peek_each("two")[0].remaining, 9);
  EXPECT_EQ(two.peek_each("two")[1].remaining, 99'500);
}

}  // namespace
}  // namespace sluice::testing
