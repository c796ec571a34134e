#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <string>

#include "http/fixture.hpp"
#include "support/process.hpp"

namespace sluice::testing {
namespace {

/// A real HAProxy in front of a server, which sees it as 127.0.0.1.
class Haproxy {
 public:
  explicit Haproxy(const HttpServer& server)
      : process_{{SLUICE_HAPROXY, "-db", "-f", write_configuration(server.port())},
                 folder_.path() / "log"} {
    eventually([&] { return is_listening() || !process_.is_running(); });
    if (!is_listening()) throw std::runtime_error{"HAProxy said: " + process_.output()};
  }

  /// The status of a chunked POST from this address of loopback.
  [[nodiscard]] int post(const std::string& client, const std::string& path, FieldLines fields,
                         const FieldLines& trailers = {}) const {
    fields.insert({{"Host", "site"}, {"Transfer-Encoding", "chunked"}, {"Connection", "close"}});
    return connect_to(port_, client)
        ->send({.method = "POST",
                .path = path,
                .fields = fields,
                .body = "text",
                .trailers = trailers})
        .status;
  }

 private:
  [[nodiscard]] bool is_listening() const {
    try {
      return connect_to(port_, "127.0.0.1") != nullptr;
    } catch (const std::runtime_error&) {
      return false;
    }
  }

  [[nodiscard]] std::string write_configuration(int server_port) const {
    const std::filesystem::path path = folder_.path() / "haproxy.cfg";
    std::ofstream{path} << R"(
      global
        maxconn 50
        nbthread 1
      listen site
        mode http
        timeout connect 20s
        timeout client 20s
        timeout server 20s
        option forwardfor
        option http-server-close
        http-request set-header X-Real-IP %[src]
        http-request add-header Forwarded for=%[src]
        bind 127.0.0.1:)"
                        << port_ << "\nserver one 127.0.0.1:" << server_port << "\n";
    return path;
  }

  TemporaryFolder folder_;
  int port_ = free_port();
  Process process_;
};

TEST_P(Http, BehindHaproxyATrailerNeitherFreesItsSenderNorChargesAnother) {
  for (const std::string field : {"X-Forwarded-For", "X-Real-IP", "Forwarded"}) {
    for (const std::string path : {"/", "/other", "/early"}) {
      SCOPED_TRACE(field + " at " + path);
      auto site = serve(per_minute(1), {.trusted_proxies = {"127.0.0.1"}, .client_field = field});
      const Haproxy proxy{*site.server};
      int admitted = 0;
      for (int call = 10; call < 22; ++call) {
        const std::string forged =
            (field == "Forwarded" ? "for=127.0.0." : "127.0.0.") + std::to_string(call);
        FieldLines header;
        if (call % 2 == 0) header.emplace("Trailer", field);
        if (call % 3 == 0) header.emplace(field, forged);
        admitted += proxy.post("127.0.0.2", path, header, {{field, forged}}) == 200 ? 1 : 0;
      }
      // Its own quota, and the proxy's where the lines cannot be told apart.
      EXPECT_LE(admitted, 2);
      for (const std::string honest : {"127.0.0.10", "127.0.0.11", "127.0.0.12"}) {
        EXPECT_EQ(proxy.post(honest, path, {}), 200);
        EXPECT_EQ(proxy.post(honest, path, {{"Trailer", "Checksum"}}), 429);
      }
    }
  }
}

TEST_P(Http, BehindHaproxyAClientsOwnLineCostsItNothingIfItIsJudgedBeforeItsBody) {
  auto site = serve(per_minute(9), {.trusted_proxies = {"127.0.0.1"}});
  const Haproxy proxy{*site.server};
  EXPECT_EQ(proxy.post("127.0.0.2", "/early", {{"X-Forwarded-For", "192.168.0.7"}}), 200);
  const bool keeps_order = GetParam() == "beast" || httplib_keeps_order();
  EXPECT_EQ(site.limiter.used(keeps_order ? "127.0.0.2" : "127.0.0.1"), 1);
}

}  // namespace
}  // namespace sluice::testing
