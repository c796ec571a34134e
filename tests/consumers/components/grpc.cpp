// A user's program, which calls a method with no server.

#include <sluice/policy/grpc.hpp>

#include <cstdlib>

int main() {
  sluice::Policy policy{{.limits = {{.name = "closed", .deny = true}}}};
  grpc::ServerContext context;
  const grpc::Status status =
      sluice::serve_grpc(policy, context, "/shop.Shop/Search", [] { return grpc::Status::OK; });
  return status.error_code() == grpc::StatusCode::RESOURCE_EXHAUSTED ? EXIT_SUCCESS : EXIT_FAILURE;
}
