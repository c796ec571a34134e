#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <string>

#include "gateway/gateway.hpp"

namespace sluice::testing {
namespace {

/// A real nginx in front of a gateway, which sees it as `address`. It is one process, and writes
/// only in its own folder, so any user can run it.
class Nginx {
 public:
  static constexpr const char* address = "127.0.9.9";

  explicit Nginx(const Gateway& gateway)
      : process_{{SLUICE_NGINX, "-p", folder_.path(), "-c", write_configuration(gateway.port())},
                 folder_.path() / "log"} {
    // It writes this file once it listens.
    const auto is_ready = [&] { return std::filesystem::exists(folder_.path() / "pid"); };
    eventually([&] { return is_ready() || !process_.is_running(); });
    if (!is_ready()) throw std::runtime_error{"nginx said: " + process_.output()};
  }

  [[nodiscard]] Visitor from(const std::string& client) const { return Visitor{port_, client}; }

 private:
  [[nodiscard]] std::string write_configuration(int gateway_port) const {
    const std::filesystem::path path = folder_.path() / "nginx.conf";
    std::ofstream{path} << R"(
      daemon off;
      master_process off;
      pid pid;
      error_log stderr;
      events {}
      http {
        access_log off;
        client_body_temp_path body;
        proxy_temp_path proxy;
        fastcgi_temp_path fastcgi;
        scgi_temp_path scgi;
        uwsgi_temp_path uwsgi;
        proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;)"
                        << "proxy_bind " << address << ";"
                        << "server { listen 127.0.0.1:" << port_ << ";"
                        << "location / { proxy_pass http://127.0.0.1:" << gateway_port << "; }}}";
    return path;
  }

  TemporaryFolder folder_;
  int port_ = free_port();
  Process process_;
};

TEST(GatewayBehindNginx, GivesEachClientItsOwnLimit) {
  const Gateway gateway{{"--limit", "2/h", "--trusted-proxy", Nginx::address}};
  const Nginx nginx{gateway};
  EXPECT_EQ(nginx.from("127.0.0.2").statuses(3), (Statuses{200, 200, 429}));
  EXPECT_EQ(nginx.from("127.0.0.3").post("text").status, 200);
  EXPECT_EQ(gateway.from("127.0.0.3").statuses(2), (Statuses{200, 429}));
  EXPECT_TRUE(nginx.from("127.0.0.3").get().has_header("Retry-After"));
}

TEST(GatewayBehindNginx, AForgedForwardedForNeitherFreesItsSenderNorChargesAnother) {
  const Gateway gateway{{"--limit", "1/h", "--trusted-proxy", Nginx::address}};
  const Nginx nginx{gateway};
  Visitor forger = nginx.from("127.0.0.2");
  EXPECT_EQ(forger.get(forwarded_for("127.0.0.3")).status, 200);
  for (const std::string& forged :
       Words{"192.0.2.1", "192.0.2.2, 127.0.9.9", "no address", ",,", std::string(4000, '1')}) {
    EXPECT_EQ(forger.get(forwarded_for(forged)).status, 429) << forged;
  }
  EXPECT_EQ(forger.get({{"X-Forwarded-For", "192.0.2.3"}, {"X-Forwarded-For", "192.0.2.4"}}).status,
            429);
  EXPECT_EQ(nginx.from("127.0.0.3").get().status, 200);
}

TEST(GatewayBehindNginx, TakesAProxyThatItDoesNotTrustForOneClient) {
  const Gateway gateway{{"--limit", "1/h"}};
  const Nginx nginx{gateway};
  EXPECT_EQ(nginx.from("127.0.0.2").get().status, 200);
  EXPECT_EQ(nginx.from("127.0.0.3").get().status, 429);
}

}  // namespace
}  // namespace sluice::testing
