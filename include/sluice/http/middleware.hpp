#pragma once

#include <concepts>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <sluice/costs.hpp>
#include <sluice/decision.hpp>
#include <sluice/detail/base/refuse.hpp>
#include <sluice/detail/operation/needs.hpp>
#include <sluice/http/client_identifier.hpp>
#include <sluice/http/detail/wording.hpp>
#include <sluice/http/framework.hpp>
#include <sluice/http/options.hpp>
#include <sluice/permit.hpp>

namespace sluice::http {

/// All that the middleware needs of a limiter. `KeyedLimiter<std::string>` and `RedisLimiter` have
/// it. The options `rule` and `refund_*` also need their forms of `try_acquire` and `try_reserve`.
template <class L>
concept RequestLimiter = requires(L& limiter, const std::string& key,
                                  CostOf<typename L::Algorithm> cost) {
  { limiter.rule() } -> std::convertible_to<typename L::Algorithm>;
  { limiter.try_acquire(key, cost) } -> std::same_as<Decision>;
};

/// Guards the handlers of one framework with a limiter, which must outlive it. Any thread may use
/// it.
template <Framework F, RequestLimiter L>
class Middleware {
  using A = typename L::Algorithm;
  using Amount = CostOf<A>;

  static constexpr bool takes_rules =
      requires(L & limiter, const std::string& key, Amount cost, const A& rule) {
    limiter.try_acquire(key, cost, rule);
  };
  static constexpr bool has_permits =
      detail::can_refund<A> && requires(L & limiter, const std::string& key, Amount cost) {
    limiter.try_reserve(key, cost);
  };

 public:
  using Request = typename F::Request;
  using Response = typename F::Response;
  using Options = http::Options<F, A>;

  /// A request from its verdict to its response. If it is dropped unfinished, as when a handler
  /// throws, the request has failed. It must not outlive its middleware.
  class [[nodiscard]] Admission {
   public:
    Admission(Admission&&) noexcept = default;
    Admission& operator=(Admission&&) = delete;
    ~Admission() {
      if (!owner_->options_.refund_failed) return;
#ifdef __cpp_exceptions
      try {
        permit_.refund();
      } catch (...) {  // the charge stays, which is better than ending the server
      }
#else
      permit_.refund();
#endif
    }

    /// Whether to run the handler. If not, the response is the denial, ready to send.
    explicit operator bool() const noexcept {
      return !rule_ || decision_.allowed;
    }

    /// Gives the cost back if the handler's status says so, and adds the fields. A 429 gets none:
    /// it speaks of another limit, such as an inner middleware's.
    template <ResponseOf<F> AnyResponse>
    void finish(AnyResponse& response) {
      if (!decision_.allowed) return;
      const Options& options = owner_->options_;
      const int status = F::status(response);
      Permit<Amount> permit = std::move(permit_);
      if ((status >= 400 ? options.refund_failed : options.refund_successful) && permit.refund()) {
        decision_.remaining +=
            detail::cost_at(cost_, static_cast<std::size_t>(decision_.limit_index));
      }
      if (status != 429) write_fields(response);
    }

   private:
    friend Middleware;

    explicit Admission(const Middleware& owner) noexcept : owner_{&owner} {}

    template <class AnyResponse>
    void write_fields(AnyResponse& response) const {
      if (!rule_) return;
      owner_->wording_.write_fields(decision_, *rule_,
                                    [&](std::string_view name, const std::string& value) {
                                      F::set_field(response, name, value);
                                    });
    }

    const Middleware* owner_;
    std::optional<A> rule_;  // none where the client is not to notice the limiter
    Amount cost_{};
    Decision decision_;
    Permit<Amount> permit_;
  };

  explicit Middleware(L& limiter, Options options = {})
      : limiter_{&limiter},
        options_{std::move(options)},
        clients_{options_.trusted_proxies, options_.ipv6_prefix},
        wording_{options_.policy_names, limit_count<A>, options_.fields} {
    if (options_.rule && !takes_rules) detail::refuse("this limiter takes no rule from a request");
    if (refunds() && !has_permits) detail::refuse("this limiter has no permits to refund");
  }

  Middleware(const Middleware&) = delete;
  Middleware& operator=(const Middleware&) = delete;
  ~Middleware() = default;

  /// Writes a denial to `response`, or calls `handler()` to fill it.
  template <std::invocable Handler>
  void handle(const Request& request, Response& response, Handler&& handler) const {
    if (Admission admission = admit(request, response)) {
      std::forward<Handler>(handler)();
      admission.finish(response);
    }
  }

  /// The first half of `handle`, for a handler that is asynchronous.
  Admission admit(const Request& request, Response& response) const {
    Admission admission{*this};
    if (options_.skip && options_.skip(request)) return admission;
    std::optional<A> rule = options_.rule ? options_.rule(request) : limiter_->rule();
    if (!rule) return admission;

    std::string key =
        clients_.identify(F::peer(request), [&] { return F::forwarded_for(request); });
    if (options_.key) key = options_.key(request, key);
    admission.cost_ = cost_of(request);
    decide(admission, key, *rule);
    if (options_.on_decision) options_.on_decision(request, key, admission.decision_);
    if (options_.shadow) return admission;

    admission.rule_ = std::move(rule);
    if (!admission) deny(request, response, admission);
    return admission;
  }

 private:
  [[nodiscard]] bool refunds() const noexcept {
    return options_.refund_failed || options_.refund_successful;
  }

  [[nodiscard]] Amount cost_of(const Request& request) const {
    if (options_.cost) return options_.cost(request);
    if constexpr (detail::Several<A>) {
      Amount ones;
      for (std::size_t index = 0; index < A::limit_count; ++index) {
        ones[index] = 1;
      }
      return ones;
    } else {
      return 1;
    }
  }

  void decide(Admission& admission, const std::string& key, const A& rule) const {
    const auto ask = [&](const auto&... own_rule) {
      if constexpr (has_permits) {
        if (refunds()) {
          admission.permit_ = limiter_->try_reserve(key, admission.cost_, own_rule...);
          admission.decision_ = admission.permit_.decision();
          return;
        }
      }
      admission.decision_ = limiter_->try_acquire(key, admission.cost_, own_rule...);
    };
    if constexpr (takes_rules) {
      if (options_.rule) return ask(rule);
    }
    ask();
  }

  void deny(const Request& request, Response& response, const Admission& admission) const {
    const Decision& denial = admission.decision_;
    const int status = detail::Wording::status(denial);
    if (options_.problem_json) {
      F::set_denial(response, status, "application/problem+json", wording_.problem_body(denial));
    } else {
      F::set_denial(response, status, "text/plain", detail::Wording::plain_body(denial));
    }
    admission.write_fields(response);
    if (options_.on_denial) options_.on_denial(request, response, denial);
  }

  L* limiter_;
  Options options_;
  ClientIdentifier clients_;
  detail::Wording wording_;
};

}  // namespace sluice::http
