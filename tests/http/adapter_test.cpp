#include <gtest/gtest.h>

#include <boost/asio/io_context.hpp>
#include <chrono>
#include <functional>
#include <string>
#include <utility>

#include <sluice/beast.hpp>
#include <sluice/httplib.hpp>
#include <sluice/sluice.hpp>

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

using Windows = KeyedLimiter<std::string, FixedWindow, ManualClock>;
using Message = boost::beast::http::request<boost::beast::http::string_body>;

void do_nothing(const httplib::Request& /*request*/, httplib::Response& /*response*/) {}

TEST(HttplibAdapter, NestedMiddlewaresReportTheLimitThatBinds) {
  Windows wide{FixedWindow{Rate{100, 1min}}};
  Windows narrow{FixedWindow{Rate{2, 1min}}};
  const http::HttplibMiddleware site{wide};
  const http::HttplibMiddleware login{narrow};
  httplib::Response first;
  site(login(do_nothing))({}, first);
  EXPECT_EQ(first.get_header_value("X-RateLimit-Remaining"), "1");
  httplib::Response second;
  login(site(do_nothing))({}, second);
  EXPECT_EQ(second.get_header_value("X-RateLimit-Remaining"), "0");
}

/// Answers a `peek` only when the test says so, as Redis may.
struct SlowToPeek : Windows {
  using Windows::Windows;
  void peek_async(const std::string& /*key*/, Cost /*cost*/, std::function<void(Decision)> done) {
    answer = std::move(done);
  }
  std::function<void(Decision)> answer;
};

TEST(BeastAdapter, AReplyMayComeAfterTheEventLoopAndTheMiddlewareAreGone) {
  SlowToPeek limiter{FixedWindow{Rate{10, 1min}}};
  const FixedWindow hourly{Rate{5, 1h}};
  {
    using Limit = http::BeastMiddleware<SlowToPeek>;
    const Limit limit{limiter, {.rule = [&](const auto& /*request*/) { return hourly; }}};
    const Message request;
    Limit::Response response;
    boost::asio::io_context context;
    limit.async_admit(context.get_executor(), request, boost::asio::ip::tcp::endpoint{}, response,
                      [](Limit::Admission /*admission*/) { ADD_FAILURE(); });
    context.poll();
  }
  limiter.answer({});
  EXPECT_EQ(limiter.used("0.0.0.0 per 1h", hourly), 1);
}

TEST(HttplibAdapter, ATcpPeerWhoseAddressWasLostIsNotTrustedAsAUnixSocket) {
  Windows limiter{FixedWindow{Rate{2, 1min}}};
  const http::HttplibMiddleware limit{limiter, {.trusted_proxies = {"unix:"}}};
  httplib::Request request;
  request.local_addr = "127.0.0.1";
  request.set_header("X-Forwarded-For", "192.0.2.1");
  httplib::Response response;
  limit(do_nothing)(request, response);
  EXPECT_EQ(limiter.used("unknown"), 1);
}

TEST(BeastAdapter, NestedMiddlewaresReportTheLimitThatBindsEvenInAResponseThatIsUsedAgain) {
  ManualClock clock;
  Windows wide{FixedWindow{Rate{100, 1min}}, clock};
  Windows narrow{FixedWindow{Rate{2, 1min}}, clock};
  const http::BeastMiddleware site{wide};
  const http::BeastMiddleware login{narrow};
  const Message request;
  http::Beast<>::Response response;
  auto outer = site.admit(request, {}, response);
  login.handle(request, {}, response, [] {});
  outer.finish(response);
  EXPECT_EQ(response["X-RateLimit-Remaining"], "1");
  site.handle(request, {}, response, [] {});
  EXPECT_EQ(response["X-RateLimit-Remaining"], "98");
}

TEST(BeastAdapter, AFieldOfSeveralLinesIsWithheldIfOneMayBeATrailer) {
  Message request;
  request.insert("User", "alice");
  request.insert("User", "admin");
  EXPECT_EQ(http::Beast<>::request_field({request, {}}, "user"), "alice,admin");
  request.chunked(true);
  EXPECT_EQ(http::Beast<>::request_field({request, {}}, "user"), "");
  request.set("User", "alice");
  EXPECT_EQ(http::Beast<>::request_field({request, {}}, "user"), "alice");
}

TEST(BeastAdapter, AParserThatHasReadTheTrailersIsNotBelievedMoreThanItsMessage) {
  Windows limiter{FixedWindow{Rate{2, 1min}}};
  const http::BeastMiddleware limit{limiter, {.trusted_proxies = {"10.0.0.1"}}};
  const std::string bytes =
      "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\nX-Forwarded-For: 192.0.2.1\r\n\r\n"
      "0\r\nX-Forwarded-For: 203.0.113.9\r\n\r\n";
  boost::beast::http::request_parser<boost::beast::http::string_body> parser;
  boost::beast::error_code error;
  parser.eager(true);
  parser.put(boost::asio::buffer(bytes), error);
  ASSERT_TRUE(parser.is_done()) << error.message();
  http::Beast<>::Response response;
  EXPECT_TRUE(limit.admit(parser, {boost::asio::ip::make_address("10.0.0.1"), 80}, response));
  EXPECT_EQ(limiter.used("203.0.113.9"), 0);
}

}  // namespace
}  // namespace sluice::testing
