#pragma once

#include <map>
#include <string>
#include <string_view>

namespace sluice::testing {

/// Lines of one name keep their order.
using FieldLines = std::multimap<std::string, std::string>;

inline std::string joined(const FieldLines& fields, const std::string& name) {
  std::string text;
  for (auto [line, last] = fields.equal_range(name); line != last; ++line) {
    text.append(text.empty() ? "" : ",").append(line->second);
  }
  return text;
}

/// The smallest framework, and the terms in which the tests speak to the real ones.
struct Toy {
  struct Request {
    std::string method = "GET";
    std::string path = "/";
    FieldLines fields{};
    std::string body{};
    std::string peer{};
    unsigned version = 11;
    FieldLines trailers{};  // sent only after a chunked body
  };

  struct Response {
    int status = 200;
    FieldLines fields{};
    std::string body{};

    std::string operator[](const std::string& name) const { return joined(fields, name); }
  };

  static std::string_view peer(const Request& request) { return request.peer; }

  static std::string request_field(const Request& request, const std::string& name) {
    return joined(request.fields, name);
  }

  static int status(const Response& response) { return response.status; }

  static void set_field(Response& response, std::string_view name, const std::string& value) {
    response.fields.erase(std::string{name});
    response.fields.emplace(name, value);
  }

  static void set_denial(Response& response, int status, std::string_view content_type,
                         const std::string& body) {
    response.status = status;
    set_field(response, "Content-Type", std::string{content_type});
    response.body = body;
  }
};

}  // namespace sluice::testing
