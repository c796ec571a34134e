#pragma once

// What <sluice/policy/httplib.hpp> and <sluice/policy/beast.hpp> share. Include one of those.

#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include <sluice/http/detail/reported_quota.hpp>
#include <sluice/http/detail/wording.hpp>
#include <sluice/http/framework.hpp>
#include <sluice/http/middleware.hpp>
#include <sluice/http/options.hpp>
#include <sluice/policy.hpp>
#include <sluice/policy/detail/http_attributes.hpp>
#include <sluice/policy/detail/policy_wording.hpp>

namespace sluice::detail {

// The functions default to `nullptr`: with `{}`, GCC 12 can fail to emit their constructor.
/// The `Options` of a middleware that has a policy. The functions are called on the server's
/// threads, so at the same time.
template <http::Framework F>
struct PolicyMiddlewareOptions {
  using Request = typename F::Request;
  using Response = typename F::Response;

  /// The program's own, such as `plan`. Each replaces the request's attribute of that name.
  std::function<Attributes(const Request&)> attributes = nullptr;

  http::Fields fields = http::Fields::all;
  /// A denial's body is `application/problem+json`, not plain text.
  bool problem_json = false;
  /// Changes a denial, which has its status, fields and body already.
  std::function<void(const Request&, Response&, const Admission&)> on_denial = nullptr;
  /// Sees every verdict before the handler runs, for logs. It includes the shadow limits.
  std::function<void(const Request&, const Admission&)> on_admission = nullptr;
};

}  // namespace sluice::detail

namespace sluice::http {

/// Guards the handlers of one framework with a policy, which must outlive it. Any thread may use
/// it.
template <Framework F>
class Middleware<F, Policy> {
  using Header = typename detail::PolicyAdapter<F>::Header;

 public:
  using Request = typename F::Request;
  using Response = typename F::Response;
  using Options = detail::PolicyMiddlewareOptions<F>;

  /// A request from its verdict to its response. It holds the in-flight slots until it is dropped.
  /// If that is before `finish`, the request has failed. It must not outlive its middleware.
  class [[nodiscard]] Admission {
   public:
    /// Whether to run the handler. If not, the response is the denial, ready to send.
    explicit operator bool() const& noexcept { return is_admitted_; }
    /// `if (limit.admit(...)) serve();` would free the slots before the request is served.
    explicit operator bool() const&& = delete;  // keep it: if (auto admission = limit.admit(...))

    /// Settles by the handler's status, and adds the fields. It adds none to a 429, which speaks of
    /// another limit, or where a nested middleware has reported less left.
    template <ResponseOf<F> AnyResponse>
    void finish(AnyResponse& response) {
      if (!verdict_) return;
      const int status = F::status(response);
      // A server can put 416 in place of the handler's status, for a range that the client chose.
      if (status == 416) detail::PolicyAccess::keep_charges(verdict_);
      verdict_.settle(status >= 400 ? RequestOutcome::failure : RequestOutcome::success);
      const AppliedLimit* binding = verdict_.binding();
      if (binding != nullptr && status != 429) {
        const auto inner = detail::read_reported_quota<F>(response);
        if (!inner || detail::PolicyWording::quota(*binding).binds_more_than(*inner)) {
          owner_->write_fields(response, verdict_, *binding);
        }
      }
      detail::PolicyAdapter<F>::keep_until_sent(response, verdict_);
    }

   private:
    friend Middleware;

    Admission(const Middleware& owner, sluice::Admission verdict) noexcept
        : owner_{&owner}, is_admitted_{static_cast<bool>(verdict)}, verdict_{std::move(verdict)} {}

    const Middleware* owner_;
    bool is_admitted_;
    sluice::Admission verdict_;
  };

  explicit Middleware(Policy& policy, Options options = {})
      : policy_{&detail::PolicyAccess::live(policy)},
        options_{std::move(options)},
        wording_{options_.fields} {}

  Middleware(const Middleware&) = delete;
  Middleware& operator=(const Middleware&) = delete;
  ~Middleware() = default;

  Admission admit(const Request& request, Response& response, const Header& header) const {
    const Attributes own = own_attributes(request);
    return answer(request, response,
                  policy_->check(detail::HttpAttributes<F>{request, header, own}));
  }

  /// `admit` in three steps, for an event loop. The constructor calls the option `attributes`,
  /// `send` asks the policy without blocking, and `finish` takes the reply.
  class PendingAdmission {
   public:
    using Reply = sluice::Admission;

    /// It copies the request, which is only a view of the message in a framework that has this.
    PendingAdmission(const Middleware& owner, const Request& request, const Header& header)
        : owner_{&owner}, request_{request}, header_{header}, own_{owner.own_attributes(request)} {}

    /// `done` gets the reply once, on any thread.
    void send(std::function<void(Reply)> done) const {
      owner_->policy_->check_async(detail::HttpAttributes<F>{request_, header_, own_},
                                   std::move(done));
    }

    Admission finish(const Request& request, Response& response, Reply reply) const {
      return owner_->answer(request, response, std::move(reply));
    }

   private:
    const Middleware* owner_;
    Request request_;
    Header header_;
    Attributes own_;
  };

 private:
  [[nodiscard]] Attributes own_attributes(const Request& request) const {
    return options_.attributes ? options_.attributes(request) : Attributes{};
  }

  Admission answer(const Request& request, Response& response, sluice::Admission verdict) const {
    if (options_.on_admission) options_.on_admission(request, verdict);
    if (!verdict) deny(request, response, verdict);
    return {*this, std::move(verdict)};
  }

  void deny(const Request& request, Response& response, const sluice::Admission& denial) const {
    detail::write_denial<F>(
        request, response, denial.decision(), options_.problem_json,
        [&](std::string& body) { detail::PolicyWording::append_problem_body(body, denial); });
    if (const AppliedLimit* binding = denial.binding()) write_fields(response, denial, *binding);
    if (options_.on_denial) options_.on_denial(request, response, denial);
  }

  template <class AnyResponse>
  void write_fields(AnyResponse& response, const sluice::Admission& verdict,
                    const AppliedLimit& binding) const {
    wording_.write_fields(verdict, binding, [&](std::string_view name, const std::string& value) {
      F::set_field(response, name, value);
    });
  }

  detail::LivePolicy* policy_;
  Options options_;
  detail::PolicyWording wording_;
};

}  // namespace sluice::http
