#include <gtest/gtest.h>

#include <string>
#include <string_view>
#include <utility>

#include "http/fixture.hpp"

namespace sluice::testing {
namespace {

/// A chunked POST as a trusted proxy passes it on.
Toy::Request chunked(const std::string& path, FieldLines fields, const FieldLines& trailers = {}) {
  fields.emplace("Transfer-Encoding", "chunked");
  return {.method = "POST",
          .path = path,
          .fields = std::move(fields),
          .body = "text",
          .trailers = trailers};
}

TEST_P(Http, ATrailerNeverChoosesTheKey) {
  const std::string field = "X-Forwarded-For";
  auto site = serve(per_minute(100), {.trusted_proxies = {"127.0.0.1"}});
  for (const std::string path : {"/", "/other"}) {
    for (const FieldLines& header :
         {FieldLines{{field, "192.0.2.1"}}, FieldLines{{field, "192.0.2.1"}, {"Trailer", field}},
          FieldLines{{field, "203.0.113.9"}, {field, "192.0.2.1"}},
          FieldLines{{field, "203.0.113.9"}, {field, "192.0.2.1"}, {"Trailer", field}}}) {
      connect_to(*site.server)->send(chunked(path, header, {{field, "203.0.113.9"}}));
      connect_to(*site.server)->send(chunked(path, header));
    }
  }
  EXPECT_EQ(site.limiter.used("203.0.113.9"), 0);
  EXPECT_GE(site.limiter.used("192.0.2.1"), 4);
}

TEST_P(Http, AChunkedRequestKeepsItsClientThroughProxiesThatAppendOrAddALine) {
  const std::string field = "X-Forwarded-For";
  auto site = serve(per_minute(100), {.trusted_proxies = {"127.0.0.1", "10.0.0.0/8"}});
  Cost sent = 0;
  for (const std::string path : {"/", "/other"}) {
    for (const FieldLines& header :
         {FieldLines{{field, "192.0.2.1"}}, FieldLines{{field, "203.0.113.9, 192.0.2.1, 10.0.0.2"}},
          FieldLines{{field, "192.0.2.1"}, {field, "10.0.0.2"}, {field, "10.0.0.3"}},
          FieldLines{{field, "192.0.2.1"}, {"Trailer", field}}}) {
      EXPECT_EQ(site.send(chunked(path, header)).status, 200);
      EXPECT_EQ(site.limiter.used("192.0.2.1"), ++sent);
    }
  }
}

TEST_P(Http, ATrailerCannotStandInForAProxysEntryThatIsNoAddress) {
  const std::string field = "X-Forwarded-For";
  auto site = serve(per_minute(100), {.trusted_proxies = {"127.0.0.1", "10.0.0.0/8"}});
  for (const std::string forged : {"203.0.113.9", "10.0.0.9"}) {
    connect_to(*site.server)->send(chunked("/other", {{field, "unknown"}}, {{field, forged}}));
  }
  EXPECT_EQ(site.limiter.used("127.0.0.1"), 2);
}

TEST_P(Http, BeforeTheBodyIsReadATrailerReachesNeitherTheAddressNorTheKeyOption) {
  const auto user_at = [](const Toy::Request& request, std::string_view address) {
    return joined(request.fields, "User").append("@").append(address);
  };
  auto site = serve(per_minute(100), {.trusted_proxies = {"127.0.0.1"}, .key = user_at});
  connect_to(*site.server)
      ->send(chunked("/early", {{"X-Forwarded-For", "192.0.2.1"}},
                     {{"X-Forwarded-For", "203.0.113.9"}, {"User", "admin"}}));
  EXPECT_EQ(site.limiter.used("@192.0.2.1"), 1);
}

}  // namespace
}  // namespace sluice::testing
