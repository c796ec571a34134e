#pragma once

#include <atomic>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

#include <sluice/algorithm/all_of.hpp>
#include <sluice/algorithm/any_algorithm.hpp>
#include <sluice/core/permit.hpp>
#include <sluice/http/options.hpp>

#include "http/toy.hpp"

namespace sluice::testing {

using TwoLimits = AllOf<FixedWindow, FixedWindow>;

/// Stands before a real limiter, so that a server is compiled once for all of them.
template <class A>
class ErasedLimiter {
 public:
  using Algorithm = A;
  using Amount = CostOf<A>;

  virtual ~ErasedLimiter() = default;

  virtual bool allow(std::string_view key) = 0;
  virtual bool allow_n(std::string_view key, Cost cost) = 0;
  virtual Decision peek(std::string_view key, Cost cost) = 0;
  [[nodiscard]] virtual A rule() const = 0;
  virtual Decision try_acquire(std::string_view key, Cost cost) = 0;

  template <class... Rule>
  Decision try_acquire(std::string_view key, Amount cost, const Rule&... rule) {
    return acquire(key, cost, address_of(rule...));
  }

  template <class... Rule>
  Permit<Amount> try_reserve(std::string_view key, Amount cost, const Rule&... rule) {
    return reserve(key, cost, address_of(rule...));
  }

 private:
  static const A* address_of() { return nullptr; }
  static const A* address_of(const A& rule) { return &rule; }

  virtual Decision acquire(std::string_view key, Amount cost, const A* rule) = 0;
  virtual Permit<Amount> reserve(std::string_view key, Amount cost, const A* rule) = 0;
};

/// A real server on a free port of 127.0.0.1, or on a Unix socket. Close its connections before
/// destroying it.
///
/// `/` has a plain handler. `/other` has the framework's other kind: with cpp-httplib one that
/// reads a POST's body itself, and with Beast one that finishes on another thread. At `/early`
/// both judge a POST before they read its body.
class HttpServer {
 public:
  virtual ~HttpServer() = default;

  [[nodiscard]] virtual int port() const = 0;
  [[nodiscard]] int handled() const { return handled_; }

 protected:
  /// Echoes the body, with the status in the request's `Outcome`, which can also be `throw`.
  Toy::Response answer(const Toy::Request& request) {
    ++handled_;
    const std::string outcome = joined(request.fields, "Outcome");
    if (outcome == "throw") throw std::runtime_error{"the handler failed"};
    return {.status = outcome.empty() ? 200 : std::stoi(outcome), .body = "got " + request.body};
  }

 private:
  std::atomic<int> handled_ = 0;
};

// Both are instantiated for AnyAlgorithm and TwoLimits. With a `socket_path` they listen there.
template <class A>
std::unique_ptr<HttpServer> serve_with_httplib(ErasedLimiter<A>& limiter,
                                               const http::Options<Toy, A>& options,
                                               const std::string& socket_path = {});
template <class A>
std::unique_ptr<HttpServer> serve_with_beast(ErasedLimiter<A>& limiter,
                                             const http::Options<Toy, A>& options,
                                             const std::string& socket_path = {});

/// One TCP connection. It never reconnects, and throws if a reply is malformed or missing.
class HttpConnection {
 public:
  virtual ~HttpConnection() = default;
  virtual Toy::Response send(const Toy::Request& request) = 0;
};

std::unique_ptr<HttpConnection> connect_to(int port, const std::string& from);
std::unique_ptr<HttpConnection> connect_to_socket(const std::string& path);

/// Whether the cpp-httplib under test keeps repeated lines in their order.
bool httplib_keeps_order();

inline std::unique_ptr<HttpConnection> connect_to(const HttpServer& server,
                                                  const std::string& from = "127.0.0.1") {
  return connect_to(server.port(), from);
}

/// The same options for framework `F`, whose requests `to_toy` reads.
template <class F, class A>
http::Options<F, A> options_for(const http::Options<Toy, A>& toy,
                                Toy::Request (*to_toy)(const typename F::Request&)) {
  const auto translate = [to_toy](auto& target, const auto& function) {
    if (!function) return;
    target = [=](const typename F::Request& request, auto... rest) {
      return function(to_toy(request), rest...);
    };
  };
  http::Options<F, A> options{.trusted_proxies = toy.trusted_proxies,
                              .ipv6_prefix = toy.ipv6_prefix,
                              .refund_failed = toy.refund_failed,
                              .refund_successful = toy.refund_successful,
                              .fields = toy.fields,
                              .policy_names = toy.policy_names,
                              .problem_json = toy.problem_json,
                              .shadow = toy.shadow,
                              .client_field = toy.client_field};
  if (toy.skip) {
    options.skip = [to_toy, skip = toy.skip](const typename F::Request& request,
                                             std::string_view address) {
      return skip(to_toy(request), address);
    };
  }
  translate(options.key, toy.key);
  translate(options.rule, toy.rule);
  translate(options.cost, toy.cost);
  translate(options.on_decision, toy.on_decision);
  if (toy.on_denial) {
    options.on_denial = [to_toy, change = toy.on_denial](const typename F::Request& request,
                                                         typename F::Response& response,
                                                         const Decision& denial) {
      Toy::Response changed{.status = F::status(response)};
      change(to_toy(request), changed, denial);
      F::set_denial(response, changed.status, "text/html", changed.body);
    };
  }
  return options;
}

}  // namespace sluice::testing
