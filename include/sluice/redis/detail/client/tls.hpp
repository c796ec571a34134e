#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#ifdef SLUICE_REDIS_TLS
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#endif

#include <sluice/base/refuse.hpp>
#include <sluice/redis/detail/client/protocol.hpp>
#include <sluice/redis/redis_client_options.hpp>

namespace sluice::detail::redis {

/// The encryption of one connection. It only turns bytes into bytes, and never sees the socket.
/// Both calls append to `wire` what must be sent, and return false if the session has failed.
class TlsStream {
 public:
  virtual ~TlsStream() = default;
  /// Takes what the socket has read, and appends what it holds to `plain`. This also carries out
  /// the handshake, which a call with no bytes begins.
  virtual bool decrypt(std::string_view received, std::string& plain, std::string& wire) = 0;
  virtual bool encrypt(std::string_view plain, std::string& wire) = 0;
  [[nodiscard]] virtual bool is_established() const = 0;
  [[nodiscard]] virtual std::string problem() const = 0;
};

/// What a client trusts, and how it proves itself.
class TlsContext {
 public:
  virtual ~TlsContext() = default;
  /// Null if the session cannot be set up.
  [[nodiscard]] virtual std::unique_ptr<TlsStream> open(const std::string& host) const = 0;
};

#ifdef SLUICE_REDIS_TLS

/// The TLS of hiredis is not used, because it would raise SIGPIPE and checks no host name.
class OpenSslStream final : public TlsStream {
 public:
  explicit OpenSslStream(SSL_CTX* context) : session_{SSL_new(context)} {}

  /// `name` is what the server's certificate must bear.
  bool prepare(std::string name) {
    SSL* const session = session_.get();
    if (session == nullptr) return fail();
    SSL_set_bio(session, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    if (SSL_get_rbio(session) == nullptr || SSL_get_wbio(session) == nullptr) return fail();
    if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), name.c_str()) != 1) {
      if (SSL_set1_host(session, name.c_str()) != 1) return fail();
      SSL_ctrl(session, SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name, name.data());
    }
    SSL_set_connect_state(session);
    return true;
  }

  bool decrypt(std::string_view received, std::string& plain, std::string& wire) override {
    SSL* const session = session_.get();
    ERR_clear_error();
    std::size_t size = 0;
    if (!received.empty() &&
        BIO_write_ex(SSL_get_rbio(session), received.data(), received.size(), &size) != 1) {
      return fail();
    }
    std::array<char, 4096> buffer;
    while (SSL_read_ex(session, buffer.data(), buffer.size(), &size) == 1) {
      plain.append(buffer.data(), size);
    }
    if (SSL_get_error(session, 0) != SSL_ERROR_WANT_READ) return fail();
    take_output(wire);
    return true;
  }

  bool encrypt(std::string_view plain, std::string& wire) override {
    ERR_clear_error();
    std::size_t size = 0;
    if (SSL_write_ex(session_.get(), plain.data(), plain.size(), &size) != 1) return fail();
    take_output(wire);
    return true;
  }

  [[nodiscard]] bool is_established() const override {
    return SSL_is_init_finished(session_.get()) == 1;
  }

  [[nodiscard]] std::string problem() const override { return problem_; }

 private:
  void take_output(std::string& wire) const {
    BIO* const output = SSL_get_wbio(session_.get());
    const std::size_t start = wire.size();
    std::size_t size = BIO_ctrl_pending(output);
    wire.resize(start + size);
    if (size > 0) BIO_read_ex(output, &wire[start], size, &size);
  }

  bool fail() {
    const long verdict = session_ ? SSL_get_verify_result(session_.get()) : X509_V_OK;
    const char* const reason = verdict != X509_V_OK ? X509_verify_cert_error_string(verdict)
                                                    : ERR_reason_error_string(ERR_get_error());
    ERR_clear_error();
    problem_ = std::string{"TLS: "} + (reason != nullptr ? reason : "the session ended");
    return false;
  }

  std::unique_ptr<SSL, ReleaseWith<SSL_free>> session_;
  std::string problem_;
};

class OpenSslContext final : public TlsContext {
 public:
  explicit OpenSslContext(const RedisTlsOptions& options)
      : context_{SSL_CTX_new(TLS_client_method())}, server_name_{options.server_name} {
    SSL_CTX* const context = context_.get();
    require(context != nullptr, "OpenSSL could not start");
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
    // An encrypted key is refused, where OpenSSL would ask for its password on the terminal.
    SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return 0; });
    if (options.ca_file.empty()) {
      SSL_CTX_set_default_verify_paths(context);
    } else {
      require(SSL_CTX_load_verify_locations(context, options.ca_file.c_str(), nullptr) == 1,
              "tls.ca_file is no readable certificate: " + options.ca_file);
    }
    if (options.certificate_file.empty() && options.key_file.empty()) return;
    require(SSL_CTX_use_certificate_chain_file(context, options.certificate_file.c_str()) == 1,
            "tls.certificate_file is no readable certificate: " + options.certificate_file);
    require(SSL_CTX_use_PrivateKey_file(context, options.key_file.c_str(), SSL_FILETYPE_PEM) == 1,
            "tls.key_file is not the certificate's unencrypted key");
  }

  [[nodiscard]] std::unique_ptr<TlsStream> open(const std::string& host) const override {
    auto stream = std::make_unique<OpenSslStream>(context_.get());
    if (!stream->prepare(server_name_.empty() ? host : server_name_)) return nullptr;
    return stream;
  }

 private:
  static void require(bool succeeded, std::string_view cause) {
    ERR_clear_error();
    if (!succeeded) refuse(cause);
  }

  std::unique_ptr<SSL_CTX, ReleaseWith<SSL_CTX_free>> context_;
  std::string server_name_;
};

inline std::unique_ptr<TlsContext> make_tls_context(const RedisTlsOptions& options) {
  return std::make_unique<OpenSslContext>(options);
}

#else

inline std::unique_ptr<TlsContext> make_tls_context(const RedisTlsOptions&) {
  refuse("rediss:// needs OpenSSL: define SLUICE_REDIS_TLS, and link libssl and libcrypto");
}

#endif

}  // namespace sluice::detail::redis
