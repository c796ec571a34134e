#include <gtest/gtest.h>

#include <array>
#include <cstddef>
#include <random>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <sluice/http/address_ranges.hpp>
#include <sluice/http/client_identifier.hpp>

#include "support/refusal.hpp"

namespace sluice::testing {
namespace {

using http::ClientIdentifier;
using namespace std::string_view_literals;

std::string key_of(std::string_view peer, std::string_view header = {},
                   const ClientIdentifier& clients = ClientIdentifier{
                       {"10.0.0.0/9", "fd00::/8", "::1"}}) {
  return clients.identify(peer, [&] { return header; });
}

TEST(ClientIdentifier, EverySpellingOfAPeerGivesItsOneKey) {
  for (const std::string_view peer :
       {"192.0.2.1", "192.0.2.1:80", "::ffff:192.0.2.1", "[::FFFF:c000:201]:80"}) {
    EXPECT_EQ(key_of(peer), "192.0.2.1") << peer;
  }
  for (const std::string_view peer :
       {"2001:db8::1", "[2001:db8::2]", "[2001:0DB8::3]:80", "2001:db8::4%eth0"}) {
    EXPECT_EQ(key_of(peer), "2001:db8::/64") << peer;
  }
  EXPECT_EQ(key_of("2001:db8:0:ff::1", {}, ClientIdentifier{{}, 60}), "2001:db8:0:f0::/60");
  EXPECT_EQ(key_of("", "192.0.2.1"), "unknown");
}

TEST(ClientIdentifier, TrustEndsAtTheEdgeOfARangeAndOfItsFamily) {
  EXPECT_EQ(key_of("10.127.255.255", "192.0.2.1"), "192.0.2.1");
  EXPECT_EQ(key_of("::ffff:10.0.0.1", "192.0.2.1"), "192.0.2.1");
  EXPECT_EQ(key_of("10.128.0.0", "192.0.2.1"), "10.128.0.0");
  EXPECT_EQ(key_of("::2", "192.0.2.1"), "::/64");
  EXPECT_EQ(key_of("10.0.0.1", "192.0.2.1", ClientIdentifier{{"::/0"}}), "10.0.0.1");
  EXPECT_EQ(key_of("::1", "192.0.2.1", ClientIdentifier{{"0.0.0.0/0"}}), "::/64");
}

TEST(ClientIdentifier, TheClientIsTheFirstUntrustedAddressFromTheRight) {
  EXPECT_EQ(key_of("::1", "192.0.2.9,\t192.0.2.1:80 , [fd00::1]:80,10.0.0.2"), "192.0.2.1");
  EXPECT_EQ(key_of("::1", "10.0.0.3, 10.0.0.2"), "10.0.0.3");
  EXPECT_EQ(key_of("10.0.0.1", ""), "10.0.0.1");
}

TEST(ClientIdentifier, AMalformedEntryCountsAgainstTheProxyThatWroteIt) {
  for (const std::string_view entry :
       {"unknown"sv, "1.2.3"sv, "1.2.3.256"sv, "0x7f.0.0.1"sv, "1.2.3.4:"sv, "1.2.3.4:http"sv,
        "1.2.3.4:123456"sv, "1.2.3.4 5.6.7.8"sv, "1.2.3.4\0x"sv, "1.2.3.4%1"sv, "[::1"sv, "["sv,
        ":"sv, ":::"sv}) {
    EXPECT_EQ(key_of("10.0.0.1", "192.0.2.1," + std::string{entry} + ",10.0.0.2"), "10.0.0.2")
        << entry;
  }
}

TEST(ClientIdentifier, EmptyElementsOfTheListAreIgnored) {
  for (const std::string_view list : {"192.0.2.1,", "192.0.2.1, \t,, 10.0.0.2 ,", ",192.0.2.1"}) {
    EXPECT_EQ(key_of("10.0.0.1", list), "192.0.2.1") << list;
  }
  EXPECT_EQ(key_of("10.0.0.1", "192.0.2.1" + std::string(1000, ',')), "192.0.2.1");
  EXPECT_EQ(key_of("10.0.0.1", " , ,"), "10.0.0.1");
}

TEST(ClientIdentifier, AClientBehindNat64IsItsIpv4AddressButIsNotTrustedAsIt) {
  EXPECT_EQ(key_of("64:ff9b::192.0.2.1"), "192.0.2.1");
  EXPECT_EQ(key_of("10.0.0.1", "[64:ff9b::c000:202]:80"), "192.0.2.2");
  EXPECT_EQ(key_of("64:ff9b::1:c000:201"), "64:ff9b::/64");
  EXPECT_EQ(key_of("64:ff9b::10.0.0.1", "192.0.2.1"), "10.0.0.1");
}

TEST(ClientIdentifier, AnOversizedValueNeverBecomesTheKey) {
  const std::string huge(1'000'000, '1');
  EXPECT_EQ(key_of("10.0.0.1", huge), "10.0.0.1");
  EXPECT_EQ(key_of("10.0.0.1", huge + ",192.0.2.1"), "192.0.2.1");
  std::string chain = "192.0.2.1";
  for (int hop = 0; hop < 1000; ++hop) {
    chain += ",10.0.0.2";
  }
  EXPECT_EQ(key_of("10.0.0.1", chain), "10.0.0.2");
}

TEST(ClientIdentifier, NothingLeftOfTheProxysEntryChangesTheKey) {
  constexpr std::array pieces{","sv,        ", "sv,          " "sv,       "\t"sv,      "\""sv,
                              "["sv,        "]"sv,           ":"sv,       "%"sv,       "\0"sv,
                              "10.0.0.7"sv, "203.0.113.5"sv, "fd00::7"sv, "::ffff:"sv, "unknown"sv};
  constexpr std::array<std::pair<std::string_view, std::string_view>, 4> proxys_part{{
      {", 192.0.2.1", "192.0.2.1"},
      {",192.0.2.1:4000, 10.0.0.2, fd00::2", "192.0.2.1"},
      {", [2001:db8::1]:4000", "2001:db8::/64"},
      {", unknown, 10.0.0.2", "10.0.0.2"},
  }};
  std::mt19937 random{7};
  for (int round = 0; round < 5000; ++round) {
    std::string header;
    for (std::size_t count = random() % 40; count > 0; --count) {
      header += pieces[random() % pieces.size()];
      if (random() % 8 == 0) header += static_cast<char>(random());
    }
    const auto& [written, key] = proxys_part[random() % proxys_part.size()];
    ASSERT_EQ(key_of("10.0.0.1", header.append(written)), key) << header;
    ASSERT_EQ(key_of("198.51.100.1", header), "198.51.100.1") << header;
  }
}

TEST(ClientIdentifier, APeerWithNoAddressIsNotTakenForAUnixSocket) {
  const ClientIdentifier clients{{"unix:"}};
  EXPECT_EQ(key_of("unix:/run/site.sock", "192.0.2.1", clients), "192.0.2.1");
  EXPECT_EQ(key_of("", "192.0.2.1", clients), "unknown");
}

TEST(ClientIdentifier, ReadsAGrpcPeer) {
  const std::vector<std::pair<std::string, std::string>> keys{
      {"ipv4:192.0.2.1:40064", "192.0.2.1"},
      {"ipv6:%5B::ffff:192.0.2.1%5D:40064", "192.0.2.1"},
      {"ipv6:%5B2001:db8::1%5D:40064", "2001:db8::/64"},
      {"ipv6:[2001:db8::1]:40064", "2001:db8::/64"},
      {"ipv6:%5Bfe80::1%25eth0%5D:40064", "fe80::/64"},
      {"ipv4:", "unknown"},
      {"ipv6:%5B", "unknown"},
      {"ipv6:%5B%5D:1", "unknown"},
      {"ipv6:%5B2001:db8::1", "unknown"}};
  const http::AddressRanges ranges{"192.0.2.1", "2001:db8::1", "fe80::1"};
  for (const auto& [peer, key] : keys) {
    EXPECT_EQ(key_of(peer), key) << peer;
    EXPECT_EQ(ranges.contains(peer), key != "unknown") << peer;
  }
  EXPECT_FALSE(ranges.contains("ipv4:192.0.2.2:40064"));
  EXPECT_EQ(key_of("ipv6:%5B::1%5D:40064", "192.0.2.1"), "192.0.2.1");
  EXPECT_EQ(key_of("unix-abstract:site", "192.0.2.1", ClientIdentifier{{"unix:"}}), "192.0.2.1");
  EXPECT_EQ(key_of("10.0.0.1", "ipv4:192.0.2.1:80"), "10.0.0.1") << "no proxy writes that";
}

TEST(ClientIdentifier, ForwardedIsReadByItsOwnSyntaxWhateverTheClientPutBeforeIt) {
  const ClientIdentifier clients{{"10.0.0.0/8"}, 64, "forwarded"};
  const std::vector<std::pair<std::string, std::string>> keys{
      {"for=192.0.2.1", "192.0.2.1"},
      {R"(proto=http;For="192.0.2.1:80";by=203.0.113.1, for=10.0.0.2,)", "192.0.2.1"},
      {R"(for="[2001:db8::1]:_port")", "2001:db8::/64"},
      {R"(for=192.0.2.1;host="a,for=203.0.113.9")", "192.0.2.1"},
      {R"(for=192.0.2.1;host="\";for=203.0.113.9,\"\\")", "192.0.2.1"},
      {"for=203.0.113.9;for=192.0.2.1", "10.0.0.1"},
      {"for=unknown, for=10.0.0.2", "10.0.0.2"},
      {"for=_hidden", "10.0.0.1"},
      {"by=192.0.2.1", "10.0.0.1"},
      {"192.0.2.1", "10.0.0.1"}};
  for (const auto& [written, key] : keys) {
    for (const std::string own :
         {"", "for=203.0.113.9, ", R"(for=203.0.113.9;a=", )", R"(a="\,)"}) {
      EXPECT_EQ(key_of("10.0.0.1", own + written, clients), key) << own << written;
    }
  }
  EXPECT_EQ(key_of("198.51.100.1", "for=192.0.2.1", clients), "198.51.100.1");
  EXPECT_TRUE(is_refused([] { return ClientIdentifier{{}, 64, "X-Real-IP:"}; }, {"client_field"}));
}

TEST(AddressRanges, HoldAddressesInAnySpellingAndWholePrefixes) {
  const http::AddressRanges ranges{"192.0.2.0/25", "2001:db8::/48"};
  for (const char* inside :
       {"192.0.2.127", "[::ffff:192.0.2.1]:80", "2001:db8::1", "2001:db8::/64"}) {
    EXPECT_TRUE(ranges.contains(inside)) << inside;
  }
  for (const char* outside : {"192.0.2.128", "2001:db8:1::1", "2001:db8::/32", "unknown", ""}) {
    EXPECT_FALSE(ranges.contains(outside)) << outside;
  }
  EXPECT_FALSE(http::AddressRanges{}.contains("192.0.2.1"));
  EXPECT_TRUE(is_refused([] { return http::AddressRanges{"10.0.0.0/33"}; }, {"10.0.0.0/33"}));
}

TEST(AddressRanges, ARangeInsideAnotherTakesNothingAway) {
  const http::AddressRanges ranges{"10.1.0.0/16", "10.0.0.0/8", "10.0.0.0/24", "10.1.2.3"};
  for (const char* inside : {"10.0.0.1", "10.0.1.1", "10.1.2.4", "10.255.255.255", "10.0.0.0/9"}) {
    EXPECT_TRUE(ranges.contains(inside)) << inside;
  }
  EXPECT_FALSE(ranges.contains("11.0.0.0"));
}

TEST(ClientIdentifier, ABadProxyOrPrefixIsRefusedByName) {
  for (const std::string proxy : {"", "localhost", "10.0.0.0/", "10.0.0.0/33", "10.0.0.0/-1",
                                  "10.0.0.0/8x", "::/129", "10.0.0.1:80"}) {
    EXPECT_TRUE(is_refused([&] { return ClientIdentifier{{proxy}}; }, {'"' + proxy + '"'}));
  }
  EXPECT_TRUE(is_refused([] { return ClientIdentifier{{}, 129}; }, {"ipv6_prefix", "1 to 128"}));
}

}  // namespace
}  // namespace sluice::testing
