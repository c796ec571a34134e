#pragma once

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <sluice/costs.hpp>
#include <sluice/decision.hpp>
#include <sluice/detail/base/exceptions.hpp>
#include <sluice/detail/base/explain.hpp>
#include <sluice/detail/base/refuse.hpp>
#include <sluice/detail/callback_calls.hpp>
#include <sluice/detail/operation/needs.hpp>
#include <sluice/http/client_identifier.hpp>
#include <sluice/http/detail/client_resolver.hpp>
#include <sluice/http/detail/count_names.hpp>
#include <sluice/http/detail/forwarding_list.hpp>
#include <sluice/http/detail/header_section.hpp>
#include <sluice/http/detail/more_quota.hpp>
#include <sluice/http/detail/reported_quota.hpp>
#include <sluice/http/detail/scratch_string.hpp>
#include <sluice/http/detail/wording.hpp>
#include <sluice/http/framework.hpp>
#include <sluice/http/options.hpp>
#include <sluice/limiter.hpp>
#include <sluice/permit.hpp>

namespace sluice {
class Policy;
}

namespace sluice::detail {

template <class L>
concept UnkeyedLimiter = Limiter<L> && !DecidesFor<L, std::string>;

/// Takes a limiter without keys, only to say so. Without it the error would list constructors.
struct UnkeyedMistake {
  template <UnkeyedLimiter L>
  UnkeyedMistake(L& /*limiter*/) {
    static_assert(!std::same_as<L, L>,
                  "sluice: a middleware needs a keyed limiter, such as KeyedLimiter<std::string>. "
                  "For one limit on all clients, set the option `key` to return a constant.");
  }
};

/// What a middleware is deduced to have in the place of such a limiter, so that it gets that far.
template <class L>
struct AsIfKeyed {
  using Algorithm = typename L::Algorithm;
  Algorithm rule();
  Decision try_acquire(const std::string& key, CostOf<Algorithm> cost);
};

}  // namespace sluice::detail

namespace sluice::http {

/// All that the middleware needs of a limiter. `KeyedLimiter<std::string>` and `RedisLimiter` have
/// it. The options `rule` and `refund_*` also need their forms of `try_acquire` and `try_reserve`.
/// `rule()` may return a `std::optional`; with no rule, the fields come from the decision alone.
template <class L>
concept RequestLimiter = detail::or_say(
    !detail::UnkeyedLimiter<L>,
    "sluice: a middleware needs a keyed limiter, such as KeyedLimiter<std::string>.") &&
    requires(L& limiter, const std::string& key, CostOf<typename L::Algorithm> cost) {
  { limiter.rule() } -> std::convertible_to<std::optional<typename L::Algorithm>>;
  { limiter.try_acquire(key, cost) } -> std::same_as<Decision>;
};

}  // namespace sluice::http

namespace sluice::detail {

/// The middleware for a policy is in `sluice/policy/`, so that only its users compile it.
template <class L>
concept LimiterOrPolicy = std::same_as<L, Policy> || http::RequestLimiter<L>;

/// Whether a limiter gives refundable permits: under a call's own `Rule`, if one is named.
template <class L, class... Rule>
concept HasPermits = requires(L& limiter, const std::string& key,
                              CostOf<typename L::Algorithm> cost, const Rule&... rule) {
  requires can_refund<typename L::Algorithm>;
  { limiter.try_reserve(key, cost, rule...) } -> std::convertible_to<Permit<decltype(cost)>>;
};

}  // namespace sluice::detail

namespace sluice::http {

/// Guards the handlers of one framework with a limiter, which must outlive it. Any thread may use
/// it.
template <Framework F, detail::LimiterOrPolicy L>
class Middleware {
  static_assert(!std::same_as<L, Policy>,
                "sluice: for a Policy, include <sluice/policy/httplib.hpp> or "
                "<sluice/policy/beast.hpp>.");

  using A = typename L::Algorithm;
  using Amount = CostOf<A>;

  static constexpr bool takes_rules =
      requires(L & limiter, const std::string& key, Amount cost, const A& rule) {
    limiter.try_acquire(key, cost, rule);
  };
  /// A limiter that may have no rule may also have more limits than its algorithm shows.
  static constexpr bool always_has_rule = requires(L & limiter) {
    { limiter.rule() } -> std::convertible_to<A>;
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
      // If the refund throws, the charge stays, which is better than ending the server.
      if (permit_.is_open() && owner_->options_.refund_failed) {
        detail::try_quietly([&] { refund(permit_); });
      }
    }

    /// Whether to run the handler. If not, the response is the denial, ready to send.
    explicit operator bool() const noexcept { return !is_enforced_ || decision_.allowed; }

    /// Gives the cost back if the handler's status says so, and adds the fields. It adds none to a
    /// 429, which speaks of another limit, or where a nested middleware has reported less left.
    template <ResponseOf<F> AnyResponse>
    void finish(AnyResponse& response) {
      finish(response, detail::read_reported_quota<F>(response));
    }

   private:
    friend Middleware;

    explicit Admission(const Middleware& owner) noexcept : owner_{&owner} {}

    template <class AnyResponse>
    void finish(AnyResponse& response, const std::optional<detail::ReportedQuota>& inner) {
      if (!decision_.allowed) return;
      const Options& options = owner_->options_;
      const int status = F::status(response);
      Permit<Amount> permit = std::move(permit_);
      if ((status >= 400 ? options.refund_failed : options.refund_successful) && refund(permit)) {
        decision_.remaining +=
            detail::cost_at(cost_, static_cast<std::size_t>(decision_.limit_index));
      }
      const bool inner_binds = inner && !quota().binds_more_than(*inner);
      if (status != 429 && !inner_binds) write_fields(response);
    }

    /// A refund that is not waited for is taken to succeed.
    bool refund(Permit<Amount>& permit) const {
      if (may_block_ || !permit.is_open()) return permit.refund();
      detail::refund_in_background(permit);
      return true;
    }

    [[nodiscard]] detail::ReportedQuota quota() const noexcept {
      return {decision_.remaining, detail::whole_seconds(until_more_)};
    }

    template <class AnyResponse>
    void write_fields(AnyResponse& response) const {
      if (!is_enforced_) return;
      const auto set = [&](std::string_view name, const std::string& value) {
        F::set_field(response, name, value);
      };
      owner_->wording_.write_fields(decision_, rule_ ? &*rule_ : nullptr, until_more_, set);
      if (!detail::ReadsResponseFields<F, AnyResponse> && owner_->wording_.tells_quota(decision_)) {
        detail::last_report() = {std::addressof(response), quota()};
      }
    }

    const Middleware* owner_;
    bool may_block_ = true;
    bool is_enforced_ = false;  // false where the client is not to notice the limiter
    std::optional<A> rule_;     // the request's own, or the limiter's if the fields need it
    Duration until_more_{};
    Amount cost_{};
    std::size_t key_size_ = 0;  // of the client's key, with which the name of its count begins
    Decision decision_;
    Permit<Amount> permit_;
  };

  explicit Middleware(L& limiter, Options options = {})
      : limiter_{&limiter},
        options_{std::move(options)},
        clients_{options_.trusted_proxies, options_.ipv6_prefix, options_.client_field},
        wording_{options_.policy_names,
                 always_has_rule ? std::optional{limit_count<A>} : std::nullopt, options_.fields},
        count_names_{options_.rule ? std::optional<A>{limiter.rule()} : std::nullopt} {
    if (options_.rule && !takes_rules) detail::refuse("this limiter takes no rule from a request");
    if (refunds() && !detail::HasPermits<L>) {
      detail::refuse("this limiter has no permits to refund");
    }
    if (refunds() && options_.rule && !detail::HasPermits<L, A>) {
      detail::refuse("this limiter has no permits under a rule from a request");
    }
    if (!detail::ReadsRequestFields<F> &&
        !detail::equals_ignoring_case(options_.client_field, "x-forwarded-for")) {
      detail::refuse("client_field needs a framework with request_field(request, name)");
    }
  }

  Middleware(const Middleware&) = delete;
  Middleware& operator=(const Middleware&) = delete;
  ~Middleware() = default;

  /// Writes a denial to `response`, or calls `handler()` to fill it.
  template <std::invocable Handler>
  void handle(const Request& request, Response& response, Handler&& handler) const {
    if (Admission admission = admit(request, response)) {
      detail::last_report() = {};
      std::forward<Handler>(handler)();
      if (const detail::LastReport inner = detail::last_report();
          inner.response == std::addressof(response)) {
        admission.finish(response, inner.quota);
      } else {
        admission.finish(response);
      }
    }
  }

  /// The first half of `handle`, for a handler that is asynchronous.
  Admission admit(const Request& request, Response& response) const {
    return admit(request, response, detail::FrameworkHeader<F>{request});
  }

  /// For sluice's own adapters, which know more of a request's lines than a `Framework` can say.
  template <detail::HeaderSection Header>
  Admission admit(const Request& request, Response& response, const Header& header) const {
    Admission admission{*this};
    // The key's scratch memory is given back before a denial's body needs it.
    if (detail::ScratchString key; read_request(request, header, admission, *key)) {
      take_answer(request, admission, *key, charge(admission, *key));
    }
    if (!admission) deny(request, response, admission);
    return admission;
  }

  /// `admit` in three steps, for sluice's own adapters on an event loop. The constructor reads the
  /// request, `send` asks the limiter without blocking, and `finish` takes the reply. That
  /// admission's refunds do not block either.
  class PendingAdmission {
   public:
    using Reply = Permit<Amount>;

    template <detail::HeaderSection Header>
    PendingAdmission(const Middleware& owner, const Request& request, const Header& header)
        : admission_{owner}, is_limited_{owner.read_request(request, header, admission_, key_)} {
      admission_.may_block_ = false;
    }

    /// `done` gets the reply once, on any thread.
    template <std::invocable<Reply> Done>
    void send(const Done& done) const {
      if (!is_limited_) return done(Reply{});
      admission_.owner_->charge_then(admission_, key_, done);
    }

    Admission finish(const Request& request, Response& response, Reply reply) {
      const Middleware& owner = *admission_.owner_;
      if (is_limited_) owner.take_answer(request, admission_, key_, std::move(reply));
      if (!admission_) owner.deny(request, response, admission_);
      return std::move(admission_);
    }

   private:
    Admission admission_;
    std::string key_;
    bool is_limited_;
  };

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

  [[nodiscard]] bool skips_client(const Request& request,
                                  const std::optional<detail::Address>& client) const {
    if (!options_.skip.needs_address()) return false;
    if (!client) return options_.skip(request, detail::ClientResolver::unknown);
    detail::ScratchString address;
    client->append_to(*address);
    return options_.skip(request, *address);
  }

  /// Finds the request's rule and cost, and in `key` the name of its count. False if it has no
  /// limit.
  template <class Header>
  bool read_request(const Request& request, const Header& header, Admission& admission,
                    std::string& key) const {
    if (options_.skip(request)) return false;
    const std::optional<detail::Address> client = clients_.resolve(header);
    if (skips_client(request, client)) return false;
    if (options_.rule) {
      admission.rule_ = options_.rule(request);
      if (!admission.rule_) return false;
    }
    clients_.append_key(key, client);
    if (options_.key) key.assign(std::string_view{options_.key(request, key)});
    admission.key_size_ = key.size();
    if (admission.rule_) count_names_.complete(key, *admission.rule_);
    admission.cost_ = cost_of(request);
    return true;
  }

  /// A block on the client's key holds for all of its counts, so those with other names look at it.
  [[nodiscard]] bool must_look_for_block(const Admission& admission,
                                         const std::string& key) const noexcept {
    return key.size() != admission.key_size_ && count_names_.knows_limiter_rule() &&
           detail::sign_of(admission.cost_) > 0;
  }

  /// Calls `call` with the request's own rule, or with nothing if it has none.
  template <class Call>
  auto with_own_rule(const Admission& admission, Call call) const {
    if constexpr (takes_rules) {
      if (options_.rule) return call(*admission.rule_);
    }
    return call();
  }

  /// The permit is open only if an option may refund it.
  Permit<Amount> charge(const Admission& admission, const std::string& key) const {
    if constexpr (requires { limiter_->peek(key, 1); }) {
      if (must_look_for_block(admission, key)) {
        const Decision client = limiter_->peek(key.substr(0, admission.key_size_), 1);
        if (client.reason == Reason::blocked) return {client, nullptr};
      }
    }
    return with_own_rule(admission, [&](const auto&... rule) {
      return this->charge_under(key, admission.cost_, rule...);
    });
  }

  template <class... Rule>
  Permit<Amount> charge_under(const std::string& key, const Amount& cost,
                              const Rule&... rule) const {
    if constexpr (detail::HasPermits<L, Rule...>) {
      if (refunds()) return limiter_->try_reserve(key, cost, rule...);
    }
    return {limiter_->try_acquire(key, cost, rule...), nullptr};
  }

  /// `admission` and `key` live until `done` has run.
  template <class Done>
  void charge_then(const Admission& admission, const std::string& key, const Done& done) const {
    if (!must_look_for_block(admission, key)) return charge_count_then(admission, key, done);
    const auto go_on = [this, &admission, &key, done](const Decision& client) {
      if (client.reason == Reason::blocked) return done(Permit<Amount>{client, nullptr});
      charge_count_then(admission, key, done);
    };
    detail::peek_then(*limiter_, go_on, key.substr(0, admission.key_size_), Cost{1});
  }

  template <class Done>
  void charge_count_then(const Admission& admission, const std::string& key,
                         const Done& done) const {
    const Amount& cost = admission.cost_;
    with_own_rule(admission, [&]<class... Rule>(const Rule&... rule) {
      if constexpr (detail::HasPermits<L, Rule...>) {
        if (refunds()) return detail::try_reserve_then(*limiter_, done, key, cost, rule...);
      }
      detail::try_acquire_then(*limiter_, detail::taking_decision<Amount>(done), key, cost,
                               rule...);
    });
  }

  void take_answer(const Request& request, Admission& admission, const std::string& key,
                   Permit<Amount> permit) const {
    admission.decision_ = permit.decision();
    admission.permit_ = std::move(permit);
    with_own_rule(admission, [&](const auto&... rule) { prepare_fields(admission, key, rule...); });
    if (options_.on_decision)
      options_.on_decision(request, std::string_view{key}.substr(0, admission.key_size_),
                           admission.decision_);
    admission.is_enforced_ = !options_.shadow;
  }

  /// Finds what the fields say beyond the decision: the rule, and when there is more quota.
  template <class... Rule>
  void prepare_fields(Admission& admission, const std::string& key, const Rule&... own_rule) const {
    const Decision& decision = admission.decision_;
    admission.until_more_ = decision.reset_after;
    if (options_.shadow || !wording_.tells_policy(decision)) return;

    // Reading the limiter's rule can take a lock, so it is not read if the decision says as much.
    const bool says_rate = detail::WindowAlgorithm<A> && decision.window > Duration{};
    if (!admission.rule_ && !says_rate) admission.rule_ = limiter_->rule();
    if (!decision.allowed) return;
    Duration& wait = admission.until_more_;
    wait = detail::bound_until_more(decision, admission.rule_ ? &*admission.rule_ : nullptr);
    if (wait > std::chrono::seconds{1}) {  // a shorter one is sent as a second anyway
      wait = std::min(wait, detail::peek_until_more(*limiter_, key, decision, own_rule...));
    }
  }

  void deny(const Request& request, Response& response, const Admission& admission) const {
    const Decision& denial = admission.decision_;
    detail::write_denial<F>(request, response, denial, options_.problem_json,
                            [&](std::string& body) { wording_.append_problem_body(body, denial); });
    admission.write_fields(response);
    if (options_.on_denial) options_.on_denial(request, response, denial);
  }

  L* limiter_;
  Options options_;
  detail::ClientResolver clients_;
  detail::Wording wording_;
  detail::CountNames<A> count_names_;
};

}  // namespace sluice::http
