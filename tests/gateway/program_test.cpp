#include <arpa/inet.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <map>
#include <string>

#include "gateway/gateway.hpp"

namespace sluice::testing {
namespace {

using ::testing::AllOf;
using ::testing::EndsWith;
using ::testing::Ge;
using ::testing::HasSubstr;
using ::testing::Le;
using ::testing::Not;
using ::testing::StartsWith;

int open_connection(int port) {
  const int socket = bind_loopback().descriptor;
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(static_cast<std::uint16_t>(port));
  ::inet_pton(AF_INET, "127.0.0.1", &address.sin_addr);
  EXPECT_EQ(::connect(socket, reinterpret_cast<sockaddr*>(&address), sizeof address), 0);
  return socket;
}

/// The start of the response to these bytes.
std::string send_bytes(int port, std::string_view request) {
  const int socket = open_connection(port);
  EXPECT_EQ(::send(socket, request.data(), request.size(), 0), std::ssize(request));
  std::array<char, 64> response{};
  EXPECT_GT(::recv(socket, response.data(), response.size() - 1, 0), 0);
  ::close(socket);
  return response.data();
}

/// How many megabytes of a chunked body, of 200, were sent before the server hung up.
int megabytes_taken(int port, const std::string& head) {
  const int socket = open_connection(port);
  const auto send_all = [&](const std::string& bytes) {
    return ::send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes);
  };
  EXPECT_TRUE(send_all(head + "\r\nTransfer-Encoding: chunked\r\n\r\n"));
  const std::string megabyte = "100000\r\n" + std::string(std::size_t{1} << 20U, 'x') + "\r\n";
  int sent = 0;
  while (sent < 200 && send_all(megabyte)) {
    ++sent;
  }
  ::close(socket);
  return sent;
}

TEST(GatewayProgram, HangsUpOnAChunkedBodyAtTheCapWhoeverSendsItAndWherever) {
  const Gateway gateway{{"--limit", "1/h"}};
  for (const std::string& head : Words{
           "POST / HTTP/1.1", "POST / HTTP/1.1", "POST /other HTTP/1.1", "PUT / HTTP/1.1",
           "GET / HTTP/1.1", "POST / HTTP/1.1\r\nContent-Type: multipart/form-data; boundary=b"}) {
    // The sockets' buffers take some megabytes more than the server reads.
    EXPECT_LT(megabytes_taken(gateway.port(), head), 50) << head;
  }
  EXPECT_EQ(gateway.from("127.0.0.2").post(std::string(1 << 20, 'x')).status, 200);
  EXPECT_EQ(gateway.from("127.0.0.3").post(std::string((1 << 20) + 1, 'x')).status, 413);
}

TEST(GatewayProgram, AdmitsAHundredAMinuteByDefault) {
  const Gateway gateway{{}};
  const httplib::Response response = gateway.from("127.0.0.1").get();
  EXPECT_EQ(response.status, 200);
  EXPECT_EQ(response.body, "Hello\n");
  EXPECT_EQ(response.get_header_value("RateLimit-Policy"), R"("client";q=100;w=60)");
  EXPECT_EQ(response.get_header_value("X-RateLimit-Remaining"), "99");
}

TEST(GatewayProgram, GetAndPostShareTheLimitOfTheirClientAlone) {
  const Gateway gateway{{"--limit", "2/h"}};
  Visitor visitor = gateway.from("127.0.0.2");
  EXPECT_EQ(visitor.get().status, 200);
  EXPECT_EQ(visitor.post("text").status, 200);
  EXPECT_EQ(visitor.post(std::string(100'000, 'x')).status, 429);
  EXPECT_EQ(visitor.get().status, 429);
  EXPECT_EQ(gateway.from("127.0.0.2").get().status, 429);
  EXPECT_EQ(gateway.from("127.0.0.3").get().status, 200);
  EXPECT_THAT(gateway.log(), Not(HasSubstr("would deny")));
}

TEST(GatewayProgram, APostThatStatesNoLengthIsAnsweredAndCounted) {
  const Gateway gateway{{"--limit", "1/h"}};
  constexpr std::string_view request = "POST / HTTP/1.1\r\nHost: gateway\r\n\r\n";
  EXPECT_THAT(send_bytes(gateway.port(), request), StartsWith("HTTP/1.1 200"));
  EXPECT_THAT(send_bytes(gateway.port(), request), StartsWith("HTTP/1.1 429"));
}

TEST(GatewayProgram, KeepsAConnectionForManyRequests) {
  const Gateway gateway{{}};
  Visitor visitor = gateway.from("127.0.0.1");
  for (int request = 0; request < 20; ++request) {
    EXPECT_NE(visitor.get().get_header_value("Connection"), "close");
  }
}

TEST(GatewayProgram, EachAlgorithmAdmitsTheLimitAndTellsItsOwnWait) {
  // The longest wait in minutes, and how much shorter a ring's bucket of 72 minutes can make it.
  const std::map<std::string, std::pair<int, int>> waits{
      {"fixed_window", {1440, 0}},    {"sliding_log", {1440, 0}},
      {"ring_window", {1440, 72}},    {"ring_window_strict", {1512, 72}},
      {"weighted_window", {1920, 0}}, {"token_bucket", {480, 0}},
      {"sliding_window", {1440, 0}}};
  for (const auto& [name, wait] : waits) {
    SCOPED_TRACE(name);
    const Gateway gateway{{"--limit", "3/day", "--algorithm", name}};
    Visitor visitor = gateway.from("127.0.0.1");
    EXPECT_EQ(visitor.statuses(4), (Statuses{200, 200, 200, 429}));
    const int seconds = std::stoi(visitor.get().get_header_value("Retry-After"));
    EXPECT_THAT(seconds, AllOf(Le(wait.first * 60 + 1), Ge((wait.first - wait.second - 5) * 60)));
  }
}

TEST(GatewayProgram, BelievesForwardedForOnlyFromEachTrustedProxy) {
  const Gateway gateway{
      {"--limit", "1/h", "--trusted-proxy", "127.0.1.0/24", "--trusted-proxy", "127.0.2.2"}};
  EXPECT_EQ(gateway.from("127.0.1.9").get(forwarded_for("192.0.2.1")).status, 200);
  EXPECT_EQ(gateway.from("127.0.1.9").get(forwarded_for("192.0.2.2")).status, 200);
  EXPECT_EQ(gateway.from("127.0.2.2").get(forwarded_for("192.0.2.1")).status, 429);
  EXPECT_EQ(gateway.from("127.0.0.1").get(forwarded_for("192.0.2.3")).status, 200);
  EXPECT_EQ(gateway.from("127.0.0.1").get(forwarded_for("192.0.2.4")).status, 429);
}

TEST(GatewayProgram, AClientOverItsLimitUsesNoneOfTheGlobalOne) {
  const Gateway gateway{{"--limit", "2/h", "--global-limit", "3/day"}};
  EXPECT_EQ(gateway.from("127.0.0.2").statuses(5), (Statuses{200, 200, 429, 429, 429}));
  const httplib::Response denial = gateway.from("127.0.0.2").get();
  EXPECT_EQ(denial.get_header_value("RateLimit-Policy"),
            R"("client";q=2;w=3600, "global";q=3;w=86400)");
  EXPECT_THAT(denial.get_header_value("RateLimit"), StartsWith(R"("client";r=0;)"));
  EXPECT_EQ(gateway.from("127.0.0.3").statuses(2), (Statuses{200, 429}));
}

// A client that had been charged would reach its own limit, whose longer wait would then bind.
TEST(GatewayProgram, ADenialByTheGlobalLimitCostsTheClientNothing) {
  const Gateway gateway{{"--limit", "2/day", "--global-limit", "1/h"}};
  Visitor visitor = gateway.from("127.0.0.2");
  EXPECT_EQ(visitor.statuses(4), (Statuses{200, 429, 429, 429}));
  const httplib::Response denial = visitor.get();
  EXPECT_EQ(denial.get_header_value("RateLimit"),
            R"("global";r=0;t=)" + denial.get_header_value("Retry-After"));
}

TEST(GatewayProgram, InShadowItAdmitsAllAndLogsWhatItWouldDeny) {
  const Gateway gateway{{"--shadow", "--limit", "1/day", "--global-limit", "2/h"}};
  EXPECT_EQ(gateway.from("127.0.0.2").statuses(2), (Statuses{200, 200}));
  EXPECT_EQ(gateway.from("127.0.0.3").get().status, 200);
  const httplib::Response response = gateway.from("127.0.0.4").post("text");
  EXPECT_EQ(response.status, 200);
  EXPECT_FALSE(response.has_header("RateLimit"));
  EXPECT_THAT(gateway.log(),
              EndsWith(std::to_string(gateway.port()) +
                       "\ngateway: would deny GET from 127.0.0.2: over_limit (client)"
                       "\ngateway: would deny POST from 127.0.0.4: over_limit (global)\n"));
}

TEST(GatewayProgram, StopsCleanlyOnEitherSignalAndFreesItsPort) {
  Gateway first{{}};
  EXPECT_EQ(first.from("127.0.0.1").get({{"Connection", "close"}}).status, 200);
  EXPECT_EQ(first.stop(SIGINT), 0);
  Gateway second{{}, first.port()};
  EXPECT_EQ(second.port(), first.port());
  EXPECT_EQ(second.stop(SIGTERM), 0);
}

TEST(GatewayProgram, RefusesThePortOfAnotherGateway) {
  const Gateway first{{}};
  const std::string port = std::to_string(first.port());
  EXPECT_EQ(complaint({"--port", port}),
            "gateway: cannot listen on 127.0.0.1:" + port + ": Address already in use\n");
}

TEST(GatewayProgram, NamesWhatIsWrongWithAFlag) {
  const std::map<Words, std::string> causes{{{"--limit", "fast"}, "--limit: "},
                                            {{"--limit", "0/s"}, "--limit: "},
                                            {{"--limit"}, "--limit"},
                                            {{"--global-limit", "5"}, "--global-limit: "},
                                            {{"--algorithm", "leaky"}, "token_bucket"},
                                            {{"--trusted-proxy", "10.0.0.0/33"}, "10.0.0.0/33"},
                                            {{"--trusted-proxy", "a\nb\x1b"}, "a?b?"},
                                            {{"--redis", "ftp://127.0.0.1"}, "redis://"},
                                            {{"--colour"}, "--colour"}};
  for (const auto& [flags, cause] : causes) {
    Words words{"--port", "0"};
    words.insert(words.end(), flags.begin(), flags.end());
    EXPECT_THAT(complaint(words), AllOf(StartsWith("gateway: "), HasSubstr(cause)));
  }
  EXPECT_THAT(complaint({"--port", "65536"}), HasSubstr("--port"));
  EXPECT_THAT(complaint({"--port", "http"}), HasSubstr("--port"));
}

TEST(GatewayProgram, HelpNamesEveryFlag) {
  GatewayRun run{{"--help"}};
  EXPECT_EQ(run.process.wait(), 0);
  for (const char* text : {"--port PORT", "--limit RATE", "--global-limit RATE", "--algorithm NAME",
                           "--trusted-proxy CIDR", "--redis URL", "--shadow", "weighted_window"}) {
    EXPECT_THAT(run.process.output(), HasSubstr(text));
  }
}

}  // namespace
}  // namespace sluice::testing
