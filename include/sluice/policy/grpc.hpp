#pragma once

#include <sluice/base/needs_cpp20.hpp>

#include <grpcpp/server_context.h>
#include <grpcpp/support/server_callback.h>
#include <grpcpp/support/status.h>

#include <algorithm>
#include <chrono>
#include <concepts>
#include <functional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <sluice/http/detail/peer.hpp>
#include <sluice/policy.hpp>
#include <sluice/types/decision.hpp>

namespace sluice {
namespace detail {

template <class R>
concept GrpcReactor = requires(R& reactor, grpc::Status status) {
  reactor.Finish(status);
};

/// Any other text would fit none of the limits that name the method, so they would be off.
inline grpc::Status check_grpc_method(std::string_view method) {
  if (method.starts_with('/') && !method.starts_with("//") && !method.ends_with('/') &&
      std::ranges::count(method, '/') == 2) {
    return grpc::Status::OK;
  }
  return {grpc::StatusCode::INTERNAL, std::string{"sluice: the method \""}.append(method).append(
                                          "\" is not written as /package.Service/Method")};
}

/// Adds what the call says to the program's own attributes, which stay as they are.
inline Attributes with_grpc_attributes(Policy& policy, Attributes attributes,
                                       grpc::ServerContextBase& context, std::string_view method) {
  const auto add = [&](std::string_view name, std::string_view value) {
    if (!attributes.find(name)) attributes.set(name, value);
  };
  // A client names its own end of a Unix socket, so that name must not be a key.
  const std::string peer = context.peer();
  add("address", Peer(peer).is_unix_socket ? Peer::unix_socket : std::string_view{peer});
  add("method", "POST");
  add("path", method);
  // A unit test's context has no call, and gRPC would crash on reading its authority.
  if (context.c_call() != nullptr) {
    const grpc::string_ref authority = context.ExperimentalGetAuthority();
    if (!authority.empty()) add("host", {authority.data(), authority.size()});
  }

  const auto is_client_field = [&](const grpc::string_ref& name) {
    return name == lower_case_of(PolicyAccess::live(policy).version()->config.client_field);
  };
  const auto& metadata = context.client_metadata();
  for (auto line = metadata.begin(); line != metadata.end();) {
    const grpc::string_ref name = line->first;
    std::string value{line->second.data(), line->second.size()};
    // A handler reads the first value, so a second must not give its client a new count. Only the
    // list of proxies is read whole.
    const bool is_list = metadata.count(name) > 1 && is_client_field(name);
    while (++line != metadata.end() && line->first == name) {
      if (is_list) value.append(",").append(line->second.data(), line->second.size());
    }
    add(std::string{header_prefix}.append(name.data(), name.size()), value);
  }
  return attributes;
}

/// Adds the trailer, and gives the status to end the call with.
inline grpc::Status deny_grpc_call(grpc::ServerContextBase& context, const Admission& admission) {
  const Decision denial = admission.decision();
  const auto wait = denial.can_retry()
                        ? std::chrono::ceil<std::chrono::milliseconds>(denial.retry_after)
                        : std::chrono::milliseconds{-1};
  context.AddTrailingMetadata("grpc-retry-pushback-ms", std::to_string(wait.count()));
  const bool is_server_fault = denial.reason == Reason::table_full ||
                               denial.reason == Reason::store_unavailable ||
                               denial.reason == Reason::overloaded;
  return {is_server_fault ? grpc::StatusCode::UNAVAILABLE : grpc::StatusCode::RESOURCE_EXHAUSTED,
          ("denied by the limit \"" + admission.binding()->limit->name + "\": ")
              .append(to_string(denial.reason))};
}

inline RequestOutcome outcome_of_grpc_call(const grpc::Status& status) noexcept {
  return status.ok() ? RequestOutcome::success : RequestOutcome::failure;
}

}  // namespace detail

/// The body of a synchronous method, whose name is given as `/package.Service/Method`. It returns
/// the denial, or runs `handler` and settles the call by the status that it returns.
template <std::invocable Handler>
requires std::convertible_to<std::invoke_result_t<Handler>, grpc::Status>
[[nodiscard]] grpc::Status serve_grpc(Policy& policy, grpc::ServerContext& context,
                                      std::string_view method, Handler&& handler,
                                      Attributes own = {}) {
  if (grpc::Status fault = detail::check_grpc_method(method); !fault.ok()) return fault;
  Admission admission =
      policy.check(detail::with_grpc_attributes(policy, std::move(own), context, method));
  if (!admission) return detail::deny_grpc_call(context, admission);
  grpc::Status status = std::forward<Handler>(handler)();
  admission.settle(detail::outcome_of_grpc_call(status));
  return status;
}

/// An admitted call of the callback API. Move it to wherever the call ends: it holds the in-flight
/// slots. If it is dropped, the call counts as failed, and its reactor is still to be finished.
class GrpcCall {
 public:
  /// For `serve_grpc_async`.
  template <detail::GrpcReactor Reactor>
  GrpcCall(Admission admission, Reactor* reactor)
      : admission_{std::move(admission)}, finish_{[reactor](const grpc::Status& status) {
          reactor->Finish(status);
        }} {}

  /// Call it once, in place of the reactor's `Finish`.
  void finish(const grpc::Status& status) {
    // The slots are free before the client can call again, or the server can shut down.
    std::exchange(admission_, {}).settle(detail::outcome_of_grpc_call(status));
    // A reactor that owns this object may be deleted before its `Finish` returns.
    std::exchange(finish_, nullptr)(status);
  }

 private:
  Admission admission_;
  std::function<void(const grpc::Status&)> finish_;
};

/// The body of a method of the callback API. It returns `reactor` without waiting for Redis, and
/// either finishes it with the denial or runs `handler`. That may be on a thread of the Redis
/// client, so `handler` must neither block nor throw.
template <detail::GrpcReactor Reactor>
[[nodiscard]] Reactor* serve_grpc_async(Policy& policy, grpc::CallbackServerContext& context,
                                        std::string_view method, Reactor* reactor,
                                        std::function<void(GrpcCall)> handler,
                                        Attributes own = {}) {
  if (const grpc::Status fault = detail::check_grpc_method(method); !fault.ok()) {
    reactor->Finish(fault);
    return reactor;
  }
  policy.check_async(detail::with_grpc_attributes(policy, std::move(own), context, method),
                     [&context, reactor, serve = std::move(handler)](Admission admission) {
                       if (admission) return serve(GrpcCall{std::move(admission), reactor});
                       const grpc::Status denial = detail::deny_grpc_call(context, admission);
                       GrpcCall{std::move(admission), reactor}.finish(denial);
                     });
  return reactor;
}

}  // namespace sluice
