#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <string_view>

#include "policy/toml/fixture.hpp"
#include "support/process.hpp"

namespace sluice::testing {
namespace {

std::string with_store(const std::string& store) {
  return "store = '" + store + "'\nprefix = 'shop'\n" + one_limit;
}

TEST(PolicyFile, AByteOrderMarkAndCrlfMakeNoDifference) {
  const auto from_windows = [](std::string_view text) {
    std::string result = "\xEF\xBB\xBF";
    for (const char letter : text) {
      if (letter == '\n') result.push_back('\r');
      result.push_back(letter);
    }
    return result;
  };
  const PolicyConfig config = parsed(from_windows("prefix = 'b'\n" + one_limit));
  EXPECT_EQ(config.prefix, "b");
  EXPECT_EQ(config.limits.at(0).rate.value().rate(), (Rate{2, 1min}));
  EXPECT_EQ(refusal_of(from_windows(one_limit + "burst = 1\n")),
            refusal_of(one_limit + "burst = 1\n"));
}

TEST(PolicyFile, AnotherEncodingIsNamed) {
  std::string wide;
  for (const char letter : one_limit) {
    wide.append({letter, '\0'});
  }
  for (const std::string& start : {std::string{}, std::string{"\xFF\xFE"}, std::string(1, '\0')}) {
    EXPECT_TRUE(mentions(refusal_of(start + wide), {"UTF-16", "save it as UTF-8"}));
  }
  EXPECT_TRUE(mentions(refusal_of(one_limit + "# caf\xE9 au lait\n"), {"save the file as UTF-8"}));
}

TEST(PolicyFile, LinesThatEndInCrAloneAreNamed) {
  for (std::string text : {one_limit, "# A comment comes first.\n" + one_limit}) {
    std::ranges::replace(text, '\n', '\r');
    EXPECT_TRUE(mentions(refusal_of(text), {":1: ", "CR alone", "LF or CRLF"}));
  }
  EXPECT_TRUE(mentions(refusal_of("# a\r\n# b\r" + one_limit), {":2: ", "CR alone"}));
}

TEST(PolicyFile, AnUnseenCharacterOutsideQuotesIsNamed) {
  for (const std::string line :
       {"prefix\u00A0= 'a'", "prefix =\u00A0'a'", "\u00A0prefix = 'a'", "prefix = 'a'\u00A0# b",
        "[[limit\u00A0]]", "trusted_proxies = ['::1',\u00A0'::2']",
        "store\u00A0= 'redis://a:b@c'"}) {
    EXPECT_TRUE(mentions(refusal_of("\n" + line + "\n" + one_limit),
                         {":2: ", "no-break space (U+00A0)", "plain space"}));
  }
  EXPECT_TRUE(mentions(refusal_of("prefix\u202F= 'a'\n"), {"space (U+202F)"}));
  EXPECT_TRUE(mentions(refusal_of("prefix\u3000= 'a'\n"), {"space (U+3000)"}));
  EXPECT_TRUE(mentions(refusal_of("pre\u200Bfix = 'a'\n"), {"invisible character (U+200B)"}));
  EXPECT_TRUE(mentions(refusal_of("\n\uFEFFprefix = 'a'\n"), {"invisible character (U+FEFF)"}));
  EXPECT_TRUE(mentions(refusal_of("prefix = \u201Ca\u201D\n"), {"straight quotes"}));
  EXPECT_EQ(parsed("# a\u00A0b\n" + one_limit).limits.size(), 1U);
}

TEST(PolicyFile, ANameOutsideAsciiIsNamed) {
  EXPECT_TRUE(mentions(refusal_of("[[limit]]\nname = \"caf\xC3\xA9\"\nrate = \"1/s\"\n"),
                       {":2: ", "outside ASCII"}));
}

TEST(PolicyFile, HasAtMostSixteenMebibytes) {
  std::string text = one_limit + "=";
  text.resize(16 << 20, '.');
  EXPECT_TRUE(mentions(refusal_of(text), {"not TOML"}));
  EXPECT_TRUE(mentions(refusal_of(text + "."), {"over 16 MiB"}));
  EXPECT_TRUE(is_refused([] { return read_policy("/dev/zero"); }, {"/dev/zero", "over 16 MiB"}));
}

TEST(PolicyFile, ThatCannotBeReadSaysWhy) {
  const TemporaryFolder folder;
  EXPECT_TRUE(is_refused([&] { return read_policy(folder.path() / "absent.toml"); },
                         {"absent.toml: ", "No such file"}));
  EXPECT_TRUE(is_refused([&] { return read_policy(folder.path()); }, {"Is a directory"}));
}

TEST(PolicyFile, ARelativeFolderLiesBesideIt) {
  const TemporaryFolder folder;
  const auto path = saved(folder.path() / "p.toml", with_store("file:limits"));
  const std::string beside = "file:" + (folder.path() / "limits").string();
  EXPECT_EQ(read_policy(path).store, beside);
  EXPECT_EQ(read_policy(saved(path, with_store(beside))).store, beside);
  EXPECT_EQ(parsed(with_store("file:limits")).store, "file:limits");
}

// NOLINTBEGIN(concurrency-mt-unsafe): no other thread runs.
TEST(PolicyFile, TheStoreTakesVariables) {
  const std::string password = "p@ss:/%41 ${X}#\xC3\xA9";
  ::setenv("SLUICE_TEST_PASSWORD", password.c_str(), 1);
  ::setenv("SLUICE_TEST_HOST", "[::1]:7000", 1);
  ::setenv("SLUICE_TEST_URL", "redis://:a%40b@cache/1", 1);
  for (const std::string user : {"", ":", "app:"}) {
    const detail::redis::Endpoint endpoint = detail::redis::parse_url(
        parsed(with_store("redis://" + user + "${SLUICE_TEST_PASSWORD}@${SLUICE_TEST_HOST}"))
            .store);
    EXPECT_EQ(endpoint.password, password);
    EXPECT_EQ(endpoint.address.text(), "[::1]:7000");
  }
  EXPECT_EQ(parsed(with_store("${SLUICE_TEST_URL}")).store, "redis://:a%40b@cache/1");
  EXPECT_EQ(refusal_of(with_store("${SLUICE_TEST_PASSWORD}")).find("p@ss"), std::string::npos);
  EXPECT_TRUE(mentions(refusal_of(with_store("redis://:${SLUICE_TEST_UNSET}@a")),
                       {"p.toml:1: ", "has no SLUICE_TEST_UNSET"}));
}
// NOLINTEND(concurrency-mt-unsafe)

TEST(PolicyFile, AReplayNeedsNoEnvironment) {
  const TemporaryFolder folder;
  const auto replayed = [&](const std::string& text) {
    return detail::read_policy_for_replay(saved(folder.path() / "p.toml", text));
  };
  for (const char* store : {"${SLUICE_TEST_UNSET}", "redis://:${SLUICE_TEST_UNSET}@a", "file:a"}) {
    EXPECT_EQ(replayed(with_store(store)).store, "memory");
  }
  const std::string too_large = with_store("file:${SLUICE_TEST_UNSET}") + "max_keys = 200_000_000";
  EXPECT_TRUE(is_refused([&] { return replayed(too_large); }, {"p.toml:6: ", "so many keys"}));
}

TEST(PolicyFile, AReloadKeepsUsageAndABadFileChangesNothing) {
  const TemporaryFolder folder;
  const std::string text = with_store("file:limits");
  const auto path = saved(folder.path() / "p.toml", text);
  Policy policy{read_policy(path), {.now = [] { return Duration{1h}; }}};
  EXPECT_EQ(policy.check({}).decision().remaining, 1);

  EXPECT_THROW(policy.reload(read_policy(saved(path, text.substr(0, text.find('['))))),
               std::invalid_argument);
  EXPECT_EQ(policy.check({}).decision().remaining, 0);

  policy.reload(read_policy(saved(path, text.substr(0, text.find("2/min")) + "9/min'")));
  EXPECT_EQ(policy.check({}).decision().remaining, 6);
  EXPECT_FALSE(std::filesystem::is_empty(folder.path() / "limits"));
}

}  // namespace
}  // namespace sluice::testing
