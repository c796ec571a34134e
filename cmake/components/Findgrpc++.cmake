# What sluice::grpc links, as PkgConfig::sluice_grpc. gRPC's own CMake files will not do: Debian's
# end the configuration with an error unless protoc's plugins are installed too.
find_package(PkgConfig QUIET)
pkg_check_modules(sluice_grpc QUIET IMPORTED_TARGET "grpc++>=${grpc++_FIND_VERSION}")
set(grpc++_FOUND ${sluice_grpc_FOUND})
