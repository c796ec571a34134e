// An HTTP server of Boost.Beast coroutines on one thread, which never waits for Redis. Each client
// gets 100 requests a minute, and /health has no limit. Without a URL the counts are in memory.
//
//   beast_server PORT [redis://HOST:PORT [TIMEOUT_MS]]

#include <sluice/any_limiter.hpp>
#include <sluice/beast.hpp>
#include <sluice/keyed_limiter.hpp>
#include <sluice/redis.hpp>

#include <charconv>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/write.hpp>

using namespace std::chrono_literals;

namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using Tcp = asio::ip::tcp;
using Limit = sluice::http::BeastMiddleware<sluice::AnyLimiter>;

std::uint16_t to_number(const std::string& text) {
  std::uint16_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error == std::errc{} && *end == '\0') return number;
  throw std::invalid_argument{"'" + text + "' is no number from 0 to 65535"};
}

sluice::AnyLimiter make_limiter(const std::vector<std::string>& arguments) {
  const sluice::TokenBucket rule{sluice::Rate{100, 1min}};
  if (arguments.size() < 2) {
    return std::make_shared<sluice::KeyedLimiter<std::string, sluice::TokenBucket>>(rule);
  }
  sluice::RedisClientOptions options;
  if (arguments.size() > 2) {
    options.command_timeout = std::chrono::milliseconds{to_number(arguments[2])};
    options.connect_timeout = options.command_timeout;
  }
  using Shared = sluice::RedisLimiter<sluice::TokenBucket>;
  return std::make_shared<Shared>(sluice::RedisClient{arguments[1], options}, rule,
                                  Shared::Options{.prefix = "beast-example"});
}

bool is_health_check(const sluice::http::BeastRequest<>& request, std::string_view /*address*/) {
  return request.message.target() == "/health";
}

void route(const http::request<http::string_body>& request, Limit::Response& response) {
  const bool is_known = request.target() == "/" || request.target() == "/health";
  response.result(is_known ? http::status::ok : http::status::not_found);
  response.body() = is_known ? "OK\n" : "Not Found\n";
  response.prepare_payload();
  if (request.method() == http::verb::head) response.body().clear();
}

/// A connection that fails or is closed throws, which ends only this coroutine.
asio::awaitable<void> converse(Tcp::socket socket, const Limit& limit) {
  const Tcp::endpoint peer = socket.remote_endpoint();
  socket.set_option(Tcp::no_delay{true});
  boost::beast::flat_buffer buffer;
  for (bool is_open = true; is_open;) {
    http::request<http::string_body> request;
    co_await http::async_read(socket, buffer, request, asio::use_awaitable);

    Limit::Response response;
    Limit::Admission admission = co_await limit.async_admit(socket.get_executor(), request, peer,
                                                            response, asio::use_awaitable);
    if (admission) {
      route(request, response);
      admission.finish(response);  // adds the fields, and starts the refund of a 404
    }
    co_await http::async_write(socket, response, asio::use_awaitable);
    is_open = response.keep_alive();
  }
}

asio::awaitable<void> accept_all(Tcp::acceptor& acceptor, const Limit& limit) {
  for (;;) {
    auto [error, socket] = co_await acceptor.async_accept(asio::as_tuple(asio::use_awaitable));
    if (error) continue;
    asio::co_spawn(acceptor.get_executor(), converse(std::move(socket), limit), asio::detached);
  }
}

void serve(const std::vector<std::string>& arguments) {
  // The limiter and the middleware come first, so that they outlive the context's coroutines.
  sluice::AnyLimiter limiter = make_limiter(arguments);
  const Limit limit{limiter, {.skip = is_health_check, .refund_failed = true}};
  asio::io_context context{1};

  Tcp::acceptor acceptor{context, {asio::ip::address_v4::loopback(), to_number(arguments[0])}};
  asio::co_spawn(context, accept_all(acceptor, limit), asio::detached);
  asio::signal_set stop{context, SIGINT, SIGTERM};
  stop.async_wait([&](boost::system::error_code /*error*/, int /*signal*/) { context.stop(); });
  std::cout << "listening on http://" << acceptor.local_endpoint() << std::endl;
  context.run();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2 || argc > 4) {
    std::cerr << "usage: beast_server PORT [redis://HOST:PORT [TIMEOUT_MS]]\n";
    return EXIT_FAILURE;
  }
  try {
    serve({argv + 1, argv + argc});
  } catch (const std::exception& error) {  // a bad argument, or a port that is taken
    std::cerr << error.what() << '\n';
    return EXIT_FAILURE;
  }
}
