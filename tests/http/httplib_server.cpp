#include <sluice/httplib.hpp>

#include <cstddef>
#include <memory>
#include <stdexcept>
#include <string>
#include <thread>

#include "http/server.hpp"

namespace sluice::testing {
namespace {

Toy::Request from_httplib(const httplib::Request& request) {
  return {
      request.method, request.path, {request.headers.begin(), request.headers.end()}, request.body};
}

void fill(httplib::Response& response, const Toy::Response& answer) {
  if (answer.status != 200) response.status = answer.status;
  response.set_content(answer.body, "text/plain");
}

template <class A>
class HttplibServer final : public HttpServer {
 public:
  HttplibServer(ErasedLimiter<A>& limiter, const http::Options<Toy, A>& options,
                const std::string& socket_path)
      : limit_{limiter, options_for<http::Httplib>(options, from_httplib)} {
    const auto plain = [this](const httplib::Request& request, httplib::Response& response) {
      fill(response, answer(from_httplib(request)));
    };
    server_.Get("/", limit_(plain));
    server_.Post("/", limit_(plain));
    server_.Post("/(other|early)",
                 limit_([this](const httplib::Request& request, httplib::Response& response,
                               const httplib::ContentReader& read) {
                   Toy::Request whole = from_httplib(request);
                   read([&](const char* data, std::size_t size) {
                     whole.body.append(data, size);
                     return true;
                   });
                   fill(response, answer(whole));
                 }));
    server_.set_keep_alive_max_count(1000);
    server_.set_tcp_nodelay(true);
    if (socket_path.empty()) {
      port_ = server_.bind_to_any_port("127.0.0.1");
    } else if (!server_.set_address_family(AF_UNIX).bind_to_port(socket_path, 1)) {
      port_ = -1;
    }
    if (port_ < 0) throw std::runtime_error{"cpp-httplib found no port"};
    thread_ = std::thread{[this] { server_.listen_after_bind(); }};
    while (!server_.is_running()) {  // until then, `stop` does nothing
      std::this_thread::yield();
    }
  }

  ~HttplibServer() override {
    server_.stop();
    thread_.join();
  }

  [[nodiscard]] int port() const override { return port_; }

 private:
  http::HttplibMiddleware<ErasedLimiter<A>> limit_;
  httplib::Server server_;
  int port_ = 0;
  std::thread thread_;
};

}  // namespace

template <class A>
std::unique_ptr<HttpServer> serve_with_httplib(ErasedLimiter<A>& limiter,
                                               const http::Options<Toy, A>& options,
                                               const std::string& socket_path) {
  return std::make_unique<HttplibServer<A>>(limiter, options, socket_path);
}

template std::unique_ptr<HttpServer> serve_with_httplib(ErasedLimiter<AnyAlgorithm>&,
                                                        const http::Options<Toy, AnyAlgorithm>&,
                                                        const std::string&);
template std::unique_ptr<HttpServer> serve_with_httplib(ErasedLimiter<TwoLimits>&,
                                                        const http::Options<Toy, TwoLimits>&,
                                                        const std::string&);

bool httplib_keeps_order() {
  return !http::Httplib::loses_order;
}

}  // namespace sluice::testing
