#pragma once

#include <grpcpp/grpcpp.h>
#include <grpcpp/impl/codegen/client_unary_call.h>
#include <grpcpp/impl/codegen/server_callback_handlers.h>
#include <grpcpp/support/method_handler.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <sluice/policy/grpc.hpp>

namespace sluice::testing {

enum class GrpcApi { synchronous, callback };

struct GrpcAnswer {
  grpc::StatusCode code;
  std::string message;
  /// Empty without the trailer.
  std::string pushback;
};

/// A real server with one method behind a policy, and a client of it. The method is registered as
/// protoc's code would do it, with bytes for messages.
class GrpcServer : grpc::Service {
 public:
  using Metadata = std::vector<std::pair<std::string, std::string>>;
  static constexpr const char* path = "/shop.Shop/Search";

  /// `address` is a host, or a Unix socket.
  GrpcServer(GrpcApi api, Policy& policy, const std::string& address = "127.0.0.1") {
    add_method(api, policy);
    const bool is_unix = address.starts_with("unix");
    int port = 0;
    grpc::ServerBuilder builder;
    builder.AddListeningPort(is_unix ? address : address + ":0", grpc::InsecureServerCredentials(),
                             &port);
    server_ = builder.RegisterService(this).BuildAndStart();
    const std::string scheme = address.starts_with('[') ? "ipv6:" : "ipv4:";
    target_ = is_unix ? address : scheme + address + ":" + std::to_string(port);
  }

  [[nodiscard]] bool is_listening() const { return server_ != nullptr; }

  /// Each call has a connection of its own, and so another port.
  GrpcAnswer call(const Metadata& metadata = {}) const {
    grpc::ChannelArguments arguments;
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
    arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, "Shop.example:443");
    arguments.SetServiceConfigJSON(service_config);
    const auto channel =
        grpc::CreateCustomChannel(target_, grpc::InsecureChannelCredentials(), arguments);
    grpc::ClientContext context;
    context.set_deadline(std::chrono::system_clock::now() + std::chrono::seconds{30});
    for (const auto& [name, value] : metadata) {
      context.AddMetadata(name, value);
    }
    Bytes response;
    const grpc::Status status = grpc::internal::BlockingUnaryCall(
        channel.get(), {path, Method::NORMAL_RPC}, &context, some_bytes(), &response);
    const auto& trailers = context.GetServerTrailingMetadata();
    const auto pushback = trailers.find("grpc-retry-pushback-ms");
    return {status.error_code(), status.error_message(),
            pushback == trailers.end()
                ? ""
                : std::string{pushback->second.data(), pushback->second.size()}};
  }

  std::string service_config = "{}";
  /// What the method gives the adapter.
  std::string method_name = path;
  Attributes own;
  std::function<grpc::Status()> handler = [] { return grpc::Status::OK; };
  /// If it is set, the callback method leaves its calls to this, and not to `handler`.
  std::function<void(GrpcCall)> take_call;
  /// It runs when `serve_grpc_async` has returned.
  std::function<void()> after_method = [] {};
  std::atomic<int> attempts = 0;

 private:
  using Bytes = grpc::ByteBuffer;
  using Method = grpc::internal::RpcMethod;

  static Bytes some_bytes() {
    const grpc::Slice slice{std::string{"text"}};
    return {&slice, 1};
  }

  void add_method(GrpcApi api, Policy& policy) {
    const auto synchronous = [this, &policy](GrpcServer*, grpc::ServerContext* context,
                                             const Bytes*, Bytes* response) {
      ++attempts;
      *response = some_bytes();
      return serve_grpc(policy, *context, method_name, handler, own);
    };
    AddMethod(new grpc::internal::RpcServiceMethod{
        path, Method::NORMAL_RPC,
        new grpc::internal::RpcMethodHandler<GrpcServer, Bytes, Bytes>{synchronous, this}});
    if (api == GrpcApi::synchronous) return;

    const auto callback = [this, &policy](grpc::CallbackServerContext* context, const Bytes*,
                                          Bytes* response) {
      ++attempts;
      *response = some_bytes();
      const auto serve = [this](GrpcCall admitted) {
        take_call ? take_call(std::move(admitted)) : admitted.finish(handler());
      };
      grpc::ServerUnaryReactor* reactor =
          serve_grpc_async(policy, *context, method_name, context->DefaultReactor(), serve, own);
      after_method();
      return reactor;
    };
    MarkMethodCallback(0, new grpc::internal::CallbackUnaryHandler<Bytes, Bytes>{callback});
  }

  std::string target_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace sluice::testing
