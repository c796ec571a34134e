#include <gtest/gtest.h>

#include <atomic>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "http/fixture.hpp"
#include "support/process.hpp"

namespace sluice::testing {

INSTANTIATE_TEST_SUITE_P(Adapters, Http, ::testing::Values("httplib", "beast"),
                         [](const auto& framework) { return framework.param; });

namespace {

const std::string forwarded = "X-Forwarded-For";

TEST_P(Http, AClientsOwnForwardedForIsIgnored) {
  const Statuses one_client{200, 429};
  EXPECT_EQ(serve(per_minute(1)).get_each(forwarded, {"192.0.2.1", "192.0.2.2"}), one_client);
  EXPECT_EQ(serve(per_minute(1), {.trusted_proxies = {"10.0.0.0/8"}})
                .get_each(forwarded, {"192.0.2.1", "192.0.2.2"}),
            one_client);
}

TEST_P(Http, BehindATrustedProxyOnlyItsEntryCounts) {
  const auto site = serve(per_minute(1), {.trusted_proxies = {"127.0.0.1"}});
  EXPECT_EQ(site.get_each(forwarded, {"192.0.2.1", "192.0.2.2", "192.0.2.3, 192.0.2.1",
                                      "192.0.2.1:4000", std::string(6000, 'x') + "%, 192.0.2.1"}),
            (Statuses{200, 200, 429, 429, 429}));
}

TEST_P(Http, ALineOfTheClientsBeforeTheProxysDoesNotChooseTheKey) {
  const auto site = serve(per_minute(1), {.trusted_proxies = {"127.0.0.1"}});
  EXPECT_EQ(site.get({{forwarded, "192.0.2.1"}, {forwarded, "198.51.100.1"}}).status, 200);
  EXPECT_EQ(site.get({{forwarded, "192.0.2.2"}, {forwarded, "198.51.100.1"}}).status, 429);
  EXPECT_EQ(site.limiter.used("192.0.2.1"), 0);
}

TEST_P(Http, MalformedEntriesAllCountAgainstTheProxy) {
  const auto site = serve(per_minute(2), {.trusted_proxies = {"127.0.0.1"}});
  EXPECT_EQ(site.get_each(forwarded, {"unknown", "192.0.2.1, 1.2.3", std::string(6000, '1')}),
            (Statuses{200, 200, 429}));
  EXPECT_EQ(site.limiter.used("127.0.0.1"), 2);
}

TEST_P(Http, AnotherFieldNamesTheClientOnlyFromATrustedProxyAndInPlaceOfForwardedFor) {
  const std::string field = "CF-Connecting-IP";
  const auto site = serve(per_minute(1), {.trusted_proxies = {"127.0.0.1"}, .client_field = field});
  EXPECT_EQ(site.get_each("cf-connecting-ip", {"192.0.2.1", "192.0.2.2", "192.0.2.1"}),
            (Statuses{200, 200, 429}));
  EXPECT_EQ(site.get_each(forwarded, {"192.0.2.3", "192.0.2.4"}), (Statuses{200, 429}));
  EXPECT_EQ(
      serve(per_minute(1), {.client_field = field}).get_each(field, {"192.0.2.1", "192.0.2.2"}),
      (Statuses{200, 429}));
}

TEST_P(Http, AProxyOnAUnixSocketIsBelievedOnlyIfSuchPeersAreTrusted) {
  const auto keys_trusting = [&](const std::string& proxy) {
    const TemporaryFolder folder;
    const std::string path = folder.path() / "socket";
    MemoryLimiter<AnyAlgorithm> limiter{per_minute(9), clock};
    RealLimiter erased{limiter};
    const MemorySite::Options options{.trusted_proxies = {proxy}};
    const auto server = GetParam() == "beast" ? serve_with_beast(erased, options, path)
                                              : serve_with_httplib(erased, options, path);
    connect_to_socket(path)->send({.fields = {{forwarded, "192.0.2.1"}}});
    connect_to_socket(path)->send({});
    return std::pair{limiter.used("192.0.2.1"), limiter.used("unknown")};
  };
  EXPECT_EQ(keys_trusting("unix:"), (std::pair<Cost, Cost>{1, 1}));
  EXPECT_EQ(keys_trusting("0.0.0.0/0"), (std::pair<Cost, Cost>{0, 2}));
  EXPECT_EQ(serve(per_minute(1), {.trusted_proxies = {"unix:"}})
                .get_each(forwarded, {"192.0.2.1", "192.0.2.2"}),
            (Statuses{200, 429}));
}

TEST_P(Http, OneAddressWithManySourcePortsIsOneKey) {
  const auto site = serve(per_minute(1));
  EXPECT_EQ(site.get().status, 200);
  EXPECT_EQ(connect_to(*site.server)->send({}).status, 429);
  EXPECT_EQ(site.limiter.used("127.0.0.1"), 1);
#ifdef __linux__  // elsewhere, loopback has one address
  EXPECT_EQ(connect_to(*site.server, "127.0.0.2")->send({}).status, 200);
#endif
}

TEST_P(Http, TheAddressesOfOneIpv6PrefixAreOneKey) {
  const auto statuses = [&](int prefix) {
    return serve(per_minute(1), {.trusted_proxies = {"127.0.0.1"}, .ipv6_prefix = prefix})
        .get_each(forwarded, {"2001:db8::1", "[2001:DB8::ffff:0:0:2]:80", "2001:db8:0:1::1"});
  };
  EXPECT_EQ(statuses(64), (Statuses{200, 429, 200}));
  EXPECT_EQ(statuses(48), (Statuses{200, 429, 429}));
}

TEST_P(Http, AMappedAddressIsItsIpv4AddressAndNoOther) {
  const auto site = serve(per_minute(1), {.trusted_proxies = {"127.0.0.1"}});
  EXPECT_EQ(site.get_each(forwarded, {"::ffff:192.0.2.1", "192.0.2.1", "::ffff:192.0.2.2"}),
            (Statuses{200, 429, 200}));
}

TEST_P(Http, TheRequestAfterADeniedPostIsReadCorrectly) {
  // A server that left the body unread would answer it as a request.
  const std::string body = "GET /missing HTTP/1.1\r\n\r\n" + std::string(20'000, 'x');
  const std::string part =
      "--edge\r\nContent-Disposition: form-data; name=\"a\"\r\n\r\n" + body + "\r\n--edge--\r\n";
  for (const std::string path : {"/", "/other"}) {
    SCOPED_TRACE(path);
    const auto site = serve(per_minute(1));
    EXPECT_EQ(site.send({"POST", path, {}, "first"}).body, "got first");
    EXPECT_EQ(site.send({"POST", path, {}, body}).status, 429);
    EXPECT_EQ(site.send({"POST", path, {{"Transfer-Encoding", "chunked"}}, body}).status, 429);
    EXPECT_EQ(
        site.send({"POST", path, {{"Content-Type", "multipart/form-data; boundary=edge"}}, part})
            .status,
        429);
    clock.advance(1min);
    EXPECT_EQ(site.send({"POST", path, {}, "next"}).body, "got next");
    EXPECT_EQ(site.server->handled(), 2);
  }
}

TEST_P(Http, ADeniedBodyIsDroppedUnparsedSoItCannotChangeTheStatus) {
  const auto site = serve(per_minute(1));
  EXPECT_EQ(site.get().status, 200);
  for (const FieldLines& fields : {FieldLines{{"Content-Type", "multipart/form-data; boundary=x"}},
                                   FieldLines{{"Content-Encoding", "gzip"}}}) {
    EXPECT_EQ(site.send({"POST", "/other", fields, "neither a form nor compressed"}).status, 429);
  }
}

TEST_P(Http, ADenialIsSentWholeWhateverRangeWasAskedFor) {
  const auto site = serve(per_minute(1));
  EXPECT_EQ(site.get().status, 200);
  for (const std::string range : {"bytes=1000-", "bytes=2-5", "bytes=0-1,4-5"}) {
    for (const auto& [method, path] : {std::pair{"GET", "/"}, std::pair{"POST", "/other"}}) {
      const Toy::Response denial = site.send({method, path, {{"Range", range}}});
      EXPECT_EQ(denial.status, 429) << range;
      EXPECT_EQ(denial.body, "Too Many Requests\n") << range;
    }
  }
}

TEST_P(Http, ADeniedHeadHasTheLengthOfADenialAndNoBody) {
  const auto site = serve(per_minute(1));
  EXPECT_EQ(site.get().status, 200);
  const Toy::Response head = site.send({.method = "HEAD"});
  const Toy::Response next = site.get();
  EXPECT_EQ(head.status, 429);
  EXPECT_EQ(next.body, "Too Many Requests\n");
  EXPECT_EQ(head["Content-Length"], std::to_string(next.body.size()));
}

TEST_P(Http, ADenialClosesTheConnectionIfAsked) {
  const auto site = serve(per_minute(1));
  EXPECT_EQ(site.get().status, 200);
  if (GetParam() == "beast") {  // newer versions of cpp-httplib say `close` after any error
    EXPECT_EQ(site.get()["Connection"], "");
  }
  EXPECT_EQ(site.get({{"Connection", "close"}})["Connection"], "close");

  const auto old_client = connect_to(*site.server);
  EXPECT_EQ(old_client->send({.version = 10}).status, 429);
  EXPECT_ANY_THROW(old_client->send({.version = 10}));
}

TEST_P(Http, ClientsAtOnceAreAdmittedExactlyTheLimit) {
  const auto site = serve(per_minute(50));
  std::atomic<int> admitted = 0;
  std::vector<std::thread> clients(4);
  for (std::thread& client : clients) {
    client = std::thread{[&] {
      const auto connection = connect_to(*site.server);
      for (int call = 0; call < 25; ++call) {
        admitted += connection->send({}).status == 200 ? 1 : 0;
      }
    }};
  }
  for (std::thread& client : clients) {
    client.join();
  }
  EXPECT_EQ(admitted, 50);
  EXPECT_EQ(site.server->handled(), 50);
}

}  // namespace
}  // namespace sluice::testing
