#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "redis/client/counting.hpp"
#include "redis/client/fake_server.hpp"
#include "support/redis_server.hpp"

namespace sluice::testing {
namespace {

#ifdef SLUICE_REDIS_TLS

/// A new self-signed certificate for the given names.
struct Certificate {
  explicit Certificate(const std::string& names) {
    Process maker{{SLUICE_OPENSSL_PROGRAM, "req", "-x509", "-newkey", "ec", "-pkeyopt",
                   "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=test", "-addext",
                   "subjectAltName=" + names, "-keyout", key, "-out", file},
                  folder.path() / "log"};
    EXPECT_EQ(maker.wait(), 0) << SLUICE_OPENSSL_PROGRAM << ": " << maker.output();
  }

  TemporaryFolder folder;
  std::string file = folder.path() / "certificate.pem";
  std::string key = folder.path() / "key.pem";
};

RedisServer serve_tls(const Certificate& own, const std::string& asks_clients = "no") {
  return RedisServer{{"--tls-cert-file", own.file, "--tls-key-file", own.key, "--tls-ca-cert-file",
                      own.file, "--tls-auth-clients", asks_clients},
                     "--tls-port"};
}

Counter count_over_tls(const std::string& address, const RedisTlsOptions& tls) {
  RedisClientOptions options = patient();
  options.tls = tls;
  return {RedisClient{"rediss://" + address, options}};
}

TEST(RedisTls, ATrustedServerIsUsedOverOneConnectionAndAgainAfterARestart) {
  const Certificate certificate{"IP:127.0.0.1"};
  RedisServer server = serve_tls(certificate);
  const FakeServer door{[&](Peer peer) { peer.relay_to(server.port()); }};
  const Counter relayed = count_over_tls(door.address(), {.ca_file = certificate.file});
  EXPECT_EQ(relayed.count(), "1");
  EXPECT_EQ(relayed.count(), "2");
  EXPECT_EQ(door.connections(), 1);

  const Counter counter = count_over_tls(server.address(), {.ca_file = certificate.file});
  EXPECT_EQ(counter.count_each(std::vector<std::string>(3000, "many")).back(), "3000");
  server.restart();
  EXPECT_EQ(counter.count(), "1");
}

TEST(RedisTls, TheCertificateAndItsNameAreVerified) {
  const Certificate certificate{"DNS:cache.test"};
  const RedisServer server = serve_tls(certificate);
  const auto run_with = [&](const std::string& ca_file, const std::string& name) {
    return count_over_tls(server.address(), {.ca_file = ca_file, .server_name = name}).run();
  };
  EXPECT_TRUE(failed_as(run_with("", "cache.test"), ErrorKind::unreachable, {"signed"}));
  EXPECT_TRUE(failed_as(run_with(certificate.file, ""), ErrorKind::unreachable, {"mismatch"}));
  EXPECT_TRUE(
      failed_as(run_with(certificate.file, "other.test"), ErrorKind::unreachable, {"mismatch"}));
  EXPECT_EQ(outcome(run_with(certificate.file, "cache.test")), "1");
}

TEST(RedisTls, AClientProvesItselfWithItsCertificate) {
  const Certificate both{"IP:127.0.0.1"};
  const RedisServer server = serve_tls(both, "yes");
  EXPECT_TRUE(count_over_tls(server.address(), {both.file}).run().error);
  EXPECT_EQ(count_over_tls(server.address(), {both.file, both.file, both.key}).count(), "1");
}

TEST(RedisTls, SentinelsAndTheirPrimaryAreBothReachedOverIt) {
  const Certificate own{"IP:127.0.0.1"};
  const RedisServer server = serve_tls(own);
  const RedisServer sentinel{
      {"--tls-cert-file", own.file, "--tls-key-file", own.key, "--tls-ca-cert-file", own.file,
       "--tls-auth-clients", "no", "--tls-replication", "yes", "--sentinel"},
      "--tls-port"};
  sentinel.command(
      {"SENTINEL", "MONITOR", "limits", "127.0.0.1", std::to_string(server.port()), "1"});
  RedisClientOptions options = patient();
  options.tls.ca_file = own.file;
  const Counter counter{
      RedisClient{"rediss+sentinel://" + sentinel.address() + "/limits", options}};
  EXPECT_EQ(counter.count(), "1");
}

TEST(RedisTls, FilesThatCannotBeUsedAreRefusedAtConstruction) {
  const Certificate one{"DNS:one.test"};
  const Certificate other{"DNS:other.test"};
  const auto with = [](const RedisTlsOptions& tls) {
    return [tls] { return count_over_tls("cache", tls); };
  };
  EXPECT_TRUE(is_refused(with({.ca_file = one.file + ".absent"}), {"ca_file"}));
  EXPECT_TRUE(is_refused(with({.key_file = one.key}), {"certificate_file"}));
  EXPECT_TRUE(is_refused(with({one.file, one.file, other.key}), {"key_file"}));
}

#else

TEST(RedisTls, ABuildWithoutOpenSslRefusesIt) {
  EXPECT_TRUE(is_refused([] { return RedisClient{"rediss://cache"}; }, {"needs OpenSSL"}));
}

#endif

}  // namespace
}  // namespace sluice::testing
