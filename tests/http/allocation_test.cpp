#include <gtest/gtest.h>

#include <chrono>
#include <cstddef>
#include <string>
#include <string_view>

#include <sluice/beast.hpp>
#include <sluice/httplib.hpp>
#include <sluice/sluice.hpp>

#include "support/watched_heap.hpp"

namespace sluice::testing {
namespace {

using namespace std::chrono_literals;

using Buckets = KeyedLimiter<std::string, TokenBucket, ManualClock>;
const TokenBucket three_a_day{Rate{3, 24h}};
constexpr const char* long_proxy = "fd00:1111:2222:3333:4444:5555:6666:7777";
constexpr const char* long_chain = "2001:db8:1111:2222:3333::1, fd00:1111:2222:3333::2";

/// Only what `Framework` asks for, and no heap: whatever is allocated is the middleware's.
struct Bare {
  struct Request {};
  struct Response {
    int status = 200;
    int fields = 0;
  };

  static std::string_view peer(const Request&) { return long_proxy; }
  static std::string_view request_field(const Request&, std::string_view) { return long_chain; }
  static int status(const Response& response) { return response.status; }
  static void set_field(Response& response, std::string_view, const std::string&) {
    ++response.fields;
  }
  static void set_denial(Response& response, int status, std::string_view, const std::string&) {
    response.status = status;
  }
};

/// The first request makes the limiter's key and the thread's buffer, so it is left out.
template <class Request>
std::size_t allocations_of_the_second(Request request) {
  request();
  const std::size_t before = allocation_count();
  request();
  return allocation_count() - before;
}

TEST(MiddlewareAllocation, NoneForAnAdmissionOrADenialWithAllTheFields) {
  for (const bool problem_json : {false, true}) {
    Buckets limiter{three_a_day};
    const http::Middleware<Bare, Buckets> limit{
        limiter, {.trusted_proxies = {"fd00::/8"}, .problem_json = problem_json}};
    Bare::Response response;
    const auto request = [&] { limit.handle({}, response = {}, [] {}); };
    EXPECT_EQ(allocations_of_the_second(request), 0);
    EXPECT_EQ(response.fields, 5);
    EXPECT_EQ(allocations_of_the_second(request), 0);
    EXPECT_EQ(response.status, 429);
    EXPECT_EQ(limiter.used("2001:db8:1111:2222::/64"), 3);
  }
}

TEST(MiddlewareAllocation, WithBeastOnlyTheFieldsThatTheResponseStores) {
  Buckets limiter{three_a_day};
  const http::BeastMiddleware limit{limiter, {.trusted_proxies = {"fd00::/8"}}};
  boost::beast::http::request<boost::beast::http::string_body> request;
  request.insert("X-Forwarded-For", long_chain);
  const boost::asio::ip::tcp::endpoint peer{boost::asio::ip::make_address(long_proxy), 80};
  EXPECT_EQ(allocations_of_the_second([&] {
              http::Beast<>::Response response;
              limit.handle(request, peer, response, [] {});
            }),
            5);
  EXPECT_EQ(limiter.used("2001:db8:1111:2222::/64"), 2);
}

TEST(MiddlewareAllocation, WithHttplibOnlyTheFieldsThatTheResponseStores) {
  Buckets limiter{three_a_day};
  const http::HttplibMiddleware limit{limiter, {.trusted_proxies = {"fd00::/8"}}};
  const auto handler = limit([](const httplib::Request&, httplib::Response&) {});
  httplib::Request request;
  request.remote_addr = long_proxy;
  request.set_header("X-Forwarded-For", long_chain);
  httplib::Response sample;
  handler(request, sample);
  EXPECT_EQ(allocations_of_the_second([&] {
              httplib::Response response;
              handler(request, response);
            }),
            allocations_of_the_second([&] { return httplib::Headers{sample.headers}; }));
  EXPECT_EQ(limiter.used("2001:db8:1111:2222::/64"), 3);
}

}  // namespace
}  // namespace sluice::testing
