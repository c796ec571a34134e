#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#ifdef SLUICE_REDIS_TLS
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#endif

#include <sluice/detail/base/refuse.hpp>
#include <sluice/redis/detail/client/protocol.hpp>
#include <sluice/redis/detail/client/socket.hpp>
#include <sluice/redis/redis_client_options.hpp>

namespace sluice::detail::redis {

/// An encrypted stream over a socket, which keeps the cause of any failure.
class TlsStream {
 public:
  virtual ~TlsStream() = default;
  virtual bool write(std::string_view bytes, Time deadline) = 0;
  virtual std::string_view read(std::span<char> buffer, Time deadline) = 0;
};

/// What a client trusts, and how it proves itself.
class TlsContext {
 public:
  virtual ~TlsContext() = default;
  /// Null if the handshake fails.
  virtual std::unique_ptr<TlsStream> secure(Socket& socket, const std::string& host,
                                            Time deadline) const = 0;
};

#ifdef SLUICE_REDIS_TLS

/// OpenSSL works on buffers here and never sees the socket, whose deadlines therefore hold. The TLS
/// of hiredis would raise SIGPIPE, and checks no host name.
class OpenSslStream final : public TlsStream {
 public:
  OpenSslStream(SSL_CTX* context, Socket& socket) : session_{SSL_new(context)}, socket_{&socket} {}

  bool shake_hands(std::string name, Time deadline) {
    SSL* const session = session_.get();
    if (session == nullptr) return fail();
    SSL_set_bio(session, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    if (SSL_get_rbio(session) == nullptr || SSL_get_wbio(session) == nullptr) return fail();
    if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), name.c_str()) != 1) {
      if (SSL_set1_host(session, name.c_str()) != 1) return fail();
      SSL_ctrl(session, SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name, name.data());
    }
    return complete([&] { return SSL_connect(session); }, deadline);
  }

  bool write(std::string_view bytes, Time deadline) override {
    std::size_t size = 0;
    return complete([&] { return SSL_write_ex(session_.get(), bytes.data(), bytes.size(), &size); },
                    deadline);
  }

  std::string_view read(std::span<char> buffer, Time deadline) override {
    std::size_t size = 0;
    const auto step = [&] {
      return SSL_read_ex(session_.get(), buffer.data(), buffer.size(), &size);
    };
    return complete(step, deadline) ? std::string_view{buffer.data(), size} : std::string_view{};
  }

 private:
  /// Repeats an OpenSSL call, carrying bytes to and from the socket, until it is done.
  bool complete(const auto& step, Time deadline) {
    std::array<char, 16 * 1024> buffer;
    for (;;) {
      ERR_clear_error();
      const int status = SSL_get_error(session_.get(), step());
      if (status != SSL_ERROR_NONE && status != SSL_ERROR_WANT_READ) return fail();
      std::size_t size = 0;
      while (BIO_read_ex(SSL_get_wbio(session_.get()), buffer.data(), buffer.size(), &size) == 1) {
        if (!socket_->write({buffer.data(), size}, deadline)) return false;
      }
      if (status == SSL_ERROR_NONE) return true;
      const std::string_view bytes = socket_->read(buffer, deadline);
      if (bytes.empty()) return false;
      if (BIO_write_ex(SSL_get_rbio(session_.get()), bytes.data(), bytes.size(), &size) != 1) {
        return fail();
      }
    }
  }

  bool fail() {
    const long verdict = session_ ? SSL_get_verify_result(session_.get()) : X509_V_OK;
    const char* const reason = verdict != X509_V_OK ? X509_verify_cert_error_string(verdict)
                                                    : ERR_reason_error_string(ERR_get_error());
    ERR_clear_error();
    return socket_->fail(std::string{"TLS: "} + (reason != nullptr ? reason : "the session ended"));
  }

  std::unique_ptr<SSL, ReleaseWith<SSL_free>> session_;
  Socket* socket_;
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

  std::unique_ptr<TlsStream> secure(Socket& socket, const std::string& host,
                                    Time deadline) const override {
    auto stream = std::make_unique<OpenSslStream>(context_.get(), socket);
    if (!stream->shake_hands(server_name_.empty() ? host : server_name_, deadline)) return nullptr;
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
