#pragma once

#include <gtest/gtest.h>

#include <chrono>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <sluice/clock/manual_clock.hpp>
#include <sluice/keyed_limiter.hpp>

#include "http/server.hpp"

namespace sluice::testing {

using namespace std::chrono_literals;

template <class L>
class RealLimiter final : public ErasedLimiter<typename L::Algorithm> {
  using A = typename L::Algorithm;
  using Amount = CostOf<A>;

 public:
  explicit RealLimiter(L& real) : real_{real} {}

  bool allow(std::string_view key) override { return real_.allow(key); }
  bool allow_n(std::string_view key, Cost cost) override { return real_.allow_n(key, cost); }
  Decision peek(std::string_view key, Cost cost) override { return real_.peek(key, cost); }
  [[nodiscard]] A rule() const override { return real_.rule(); }

  Decision try_acquire(std::string_view key, Cost cost) override {
    return real_.try_acquire(key, cost);
  }

 private:
  Decision acquire(std::string_view key, Amount cost, const A* rule) override {
    return rule ? real_.try_acquire(key, cost, *rule) : real_.try_acquire(key, cost);
  }

  Permit<Amount> reserve(std::string_view key, Amount cost, const A* rule) override {
    return rule ? real_.try_reserve(key, cost, *rule) : real_.try_reserve(key, cost);
  }

  L& real_;
};

using Statuses = std::vector<int>;

/// A real server behind the middleware, and a kept-alive connection to it.
template <class L>
struct Site {
  using Options = http::Options<Toy, typename L::Algorithm>;

  template <class... LimiterArguments>
  Site(std::string_view framework, const Options& options, const LimiterArguments&... arguments)
      : limiter{arguments...},
        server{framework == "beast" ? serve_with_beast(erased, options)
                                    : serve_with_httplib(erased, options)} {}

  [[nodiscard]] Toy::Response send(const Toy::Request& request) const {
    return connection->send(request);
  }
  [[nodiscard]] Toy::Response get(const FieldLines& fields = {}) const {
    return send({.fields = fields});
  }

  /// One request for each value of the field.
  [[nodiscard]] Statuses get_each(const std::string& name,
                                  std::initializer_list<std::string> values) const {
    Statuses statuses;
    for (const std::string& value : values) {
      statuses.push_back(get({{name, value}}).status);
    }
    return statuses;
  }

  L limiter;
  RealLimiter<L> erased{limiter};
  std::unique_ptr<HttpServer> server;
  std::unique_ptr<HttpConnection> connection = connect_to(*server);
};

template <class A>
using MemoryLimiter = KeyedLimiter<std::string, A, ManualClock>;
using MemorySite = Site<MemoryLimiter<AnyAlgorithm>>;

inline AnyAlgorithm per_minute(Cost limit) {
  return FixedWindow{Rate{limit, 1min}};
}

/// `Retry-After` and every field that names a rate limit.
inline FieldLines limit_fields(Toy::Response response) {
  std::erase_if(response.fields, [](const auto& field) {
    return field.first != "Retry-After" && field.first.find("RateLimit") == std::string::npos;
  });
  return std::move(response.fields);
}

/// The parameter is the framework's name.
class Http : public ::testing::TestWithParam<std::string> {
 protected:
  [[nodiscard]] MemorySite serve(const AnyAlgorithm& rule,
                                 const MemorySite::Options& options = {}) const {
    return {GetParam(), options, rule, clock};
  }

  ManualClock clock;
};

}  // namespace sluice::testing
