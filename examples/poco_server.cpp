// A policy in front of a framework that sluice does not know: Poco. All that it takes is the
// adapter. It serves the same API as api_server.cpp. Try:
//
//   poco_server examples/policy.toml 8080 &
//   curl -i -H 'X-Api-Key: pro-123' http://127.0.0.1:8080/search

#include <Poco/Net/HTMLForm.h>
#include <Poco/Net/HTTPRequestHandler.h>
#include <Poco/Net/HTTPRequestHandlerFactory.h>
#include <Poco/Net/HTTPServer.h>
#include <Poco/Net/HTTPServerRequest.h>
#include <Poco/Net/HTTPServerResponse.h>
#include <Poco/String.h>
#include <Poco/URI.h>
#include <unistd.h>

#include <exception>
#include <iostream>
#include <stdexcept>
#include <string>
#include <string_view>

#include <sluice/http.hpp>
#include <sluice/policy/toml.hpp>

namespace {

namespace net = Poco::Net;

struct PocoAdapter {
  using Request = net::HTTPServerRequest;
  using Response = net::HTTPServerResponse;

  static std::string peer(const Request& request) { return request.clientAddress().toString(); }
  static std::string_view method(const Request& request) { return request.getMethod(); }
  static std::string_view target(const Request& request) { return request.getURI(); }
  static std::string request_field(const Request& request, const std::string& name) {
    std::string lines;
    for (const auto& [field, value] : request) {
      if (Poco::icompare(field, name) == 0) lines += (lines.empty() ? "" : ",") + value;
    }
    return lines;
  }
  static int status(const Response& response) { return response.getStatus(); }
  static void set_field(Response& response, std::string_view name, const std::string& value) {
    response.set(std::string{name}, value);
  }
  static void set_denial(Response& response, int status, std::string_view content_type,
                         const std::string& body) {
    response.setStatusAndReason(static_cast<Response::HTTPStatus>(status));
    response.setContentType(std::string{content_type});
    response.setKeepAlive(false);  // the request's body is left unread
    response.sendBuffer(body.data(), body.size());
  }
};

using Limit = sluice::http::Middleware<PocoAdapter, sluice::Policy>;

/// A real service looks the key up among its accounts.
sluice::Attributes plan_of(const net::HTTPServerRequest& request) {
  return {{"plan", request.get("X-Api-Key", {}) == "pro-123" ? "pro" : "free"}};
}

/// Sets the status, and returns the body.
std::string answer(net::HTTPServerRequest& request, net::HTTPServerResponse& response) {
  const net::HTMLForm form{request, request.stream()};
  if (request.getMethod() != "POST" || Poco::URI{request.getURI()}.getPath() != "/login") {
    return "Hello\n";
  }
  const bool is_right = form.get("password", {}) == "sesame";
  response.setStatusAndReason(is_right ? net::HTTPResponse::HTTP_NO_CONTENT
                                       : net::HTTPResponse::HTTP_UNAUTHORIZED);
  return {};
}

class Handler final : public net::HTTPRequestHandler {
 public:
  explicit Handler(const Limit& limit) : limit_{&limit} {}

  void handleRequest(net::HTTPServerRequest& request, net::HTTPServerResponse& response) override {
    if (auto admission = limit_->admit(request, response)) {
      const std::string body = answer(request, response);
      admission.finish(response);  // adds the fields, so it comes before sending
      response.sendBuffer(body.data(), body.size());
    }
  }

 private:
  const Limit* limit_;
};

class Handlers final : public net::HTTPRequestHandlerFactory {
 public:
  explicit Handlers(const Limit& limit) : limit_{&limit} {}

  net::HTTPRequestHandler* createRequestHandler(
      const net::HTTPServerRequest& /*request*/) override {
    return new Handler{*limit_};
  }

 private:
  const Limit* limit_;
};

void serve(const char* policy_file, const std::string& port) {
  sluice::Policy policy{sluice::read_policy(policy_file)};
  const Limit limit{policy, {.attributes = plan_of}};
  net::HTTPServer server{new Handlers{limit}, net::ServerSocket{{"127.0.0.1", port}},
                         new net::HTTPServerParams};
  server.start();
  ::pause();
}

}  // namespace

int main(int count, char** arguments) {
  try {
    if (count != 3) throw std::invalid_argument{"usage: poco_server POLICY_FILE PORT"};
    serve(arguments[1], arguments[2]);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
