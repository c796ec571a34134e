#include <gmock/gmock.h>

#include "pick/input/read_log.hpp"

namespace sluice::pick {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

ReadOptions behind_balancer() {
  return {.attributes = {"address", "header.x-forwarded-for"},
          .clients = {.trusted_proxies = {"10.0.0.0/8"}}};
}

TEST(PickClients, ForwardedAddressesCountOnlyBehindATrustedProxy) {
  const std::string forged = "203.0.113.9, 192.0.2.1";
  for (const std::string& text : {
           call_line("10.0.0.1", forged),
           call_line(forged + ", 10.0.0.1"),
           "time,xff\n1772600780,\"" + forged + ", 10.0.0.1:443\"\n",
           std::string{"#Fields: date time c-ip cs(X-Forwarded-For)\n"
                       "2026-03-04 05:06:07 10.0.0.1 203.0.113.9,+192.0.2.1\n"},
           std::string{R"({"ts":1772600780,"request":{"remote_ip":"10.0.0.1","headers":)"
                       R"({"X-Forwarded-For":["203.0.113.9","192.0.2.1"]}}})"},
       }) {
    SCOPED_TRACE(text);
    const Traffic trusting = read_log(text, behind_balancer());
    EXPECT_THAT(trusting.keys, ElementsAre("192.0.2.1"));
    EXPECT_THAT(trusting.warnings, ElementsAre());
    EXPECT_THAT(values_in(trusting, "address"), ElementsAre("10.0.0.1"));
    EXPECT_THAT(values_in(trusting, "header.x-forwarded-for"), ElementsAre(forged));
    const Traffic plain = read_log(text);
    EXPECT_THAT(plain.keys, ElementsAre("10.0.0.1"));
    EXPECT_THAT(plain.warnings, ElementsAre(HasSubstr("--trusted-proxy")));
  }
  EXPECT_THAT(read_log(call_line("192.0.2.7", forged), behind_balancer()).keys,
              ElementsAre("192.0.2.7"));
}

TEST(PickClients, AnotherHeaderMayNameTheClient) {
  ReadOptions options = behind_balancer();
  options.clients.client_field = "X-Real-IP";
  EXPECT_THAT(
      read_log("time,ip,xff,http_x_real_ip\n1772600780,10.0.0.1,192.0.2.1,192.0.2.2\n", options)
          .keys,
      ElementsAre("192.0.2.2"));
  options.clients.client_field = "CF-Connecting-IP";
  EXPECT_THAT(read_log(call_line("10.0.0.1", "192.0.2.1"), options).warnings,
              ElementsAre(StartsWith(R"(log lacks the field "CF-Connecting-IP")")));
}

TEST(PickClients, AnIpv6ClientIsItsPrefix) {
  const std::string text = call_line("2001:db8:a:b::1") + call_line("[2001:DB8:a:b::2]:443") +
                           call_line("::ffff:192.0.2.1") + call_line("name.test");
  EXPECT_THAT(read_log(text).keys, ElementsAre("2001:db8:a:b::/64", "192.0.2.1", "name.test"));
  EXPECT_EQ(read_log(text, {.clients = {.ipv6_prefix = 128}}).keys.size(), 4U);
  EXPECT_THAT(read_log("2001:db8::1:5000 [04/Mar/2026:05:06:07.000] a b/c 0/0/0/0/0 200 7 - - ---- "
                       "1/1/1/1/0 0/0 \"GET /cut-sho",
                       {.clients = {.ipv6_prefix = 128}})
                  .keys,
              ElementsAre("2001:db8::1/128"));
}

TEST(PickClients, AKeyThatLooksWrongGetsAWarning) {
  const auto warnings = [](const std::string& header, const auto& row, const std::string& key) {
    std::string text = header;
    for (int call = 0; call < 100; ++call)
      text += row(std::to_string(call));
    return read_log(text, keyed_by(key)).warnings;
  };
  const auto unique = [](const std::string& call) { return "1772600780,id" + call + "\n"; };
  EXPECT_THAT(warnings("time,key\n", unique, ""), ElementsAre(HasSubstr("differs in every row")));
  EXPECT_THAT(warnings("time,key\n", unique, "key"), ElementsAre());
  const auto ending_cut = [&](const std::string& call) {
    return call == "99" ? "1772600780," : unique(call);
  };
  EXPECT_THAT(warnings("time,key\n", ending_cut, ""),
              ElementsAre(HasSubstr("differs in every row"), HasSubstr("cut short")));
  const auto direct = [](const std::string& call) { return call_line("192.0.2." + call); };
  EXPECT_THAT(warnings("", direct, ""), ElementsAre());
  const auto by_cdn = [](const std::string& call) {
    return call_line("198.51.100." + call.substr(0, 1), "192.0.2." + call);
  };
  EXPECT_THAT(warnings("", by_cdn, ""), ElementsAre(HasSubstr("--trusted-proxy")));
  const auto alone = [](const std::string&) { return call_line("10.0.0.1"); };
  EXPECT_THAT(warnings("", alone, ""), ElementsAre(HasSubstr("may be a server or a proxy")));
  const auto nobody = [](const std::string&) { return call_line("-"); };
  EXPECT_THAT(warnings("", nobody, ""),
              ElementsAre(StartsWith("100 of 100 calls have no address")));
}

TEST(PickClients, AKeyMayHaveSeveralFields) {
  EXPECT_THAT(keys_in(read_log(call_line("192.0.2.1:5", "-", "GET /a?x") +
                                   call_line("192.0.2.1", "-", "PUT //a/"),
                               keyed_by("address, path,user"))),
              ElementsAre("192.0.2.1 /a -", "192.0.2.1 /a -"));
  const std::string table = "time,a,b,\"c,d\"\n1772600780,x y,z,1\n1772600780,x,y z,1\n";
  EXPECT_EQ(read_log(table, keyed_by("a,b")).keys.size(), 2U);
  EXPECT_THAT(read_log(table, keyed_by("c,d")).keys, ElementsAre("1"));
  EXPECT_THAT(refusal_of(table, keyed_by("a,e")), HasSubstr(R"(no field "e" for the key)"));
}

TEST(PickClients, ABadSettingNamesItsFlag) {
  EXPECT_THAT(refusal_of("", {.clients = {.trusted_proxies = {"10.0.0/8"}}}),
              StartsWith("--trusted-proxy: "));
  EXPECT_THAT(refusal_of("", {.clients = {.ipv6_prefix = 129}}), StartsWith("--ipv6-prefix: "));
}

}  // namespace
}  // namespace sluice::pick
