if(NOT TARGET sluice::grpc OR NOT TARGET sluice-test-redis-server)
  message(STATUS "sluice: skipping the gRPC tests, which need gRPC and Redis")
  return()
endif()

sluice_add_test(sluice-grpc-test
  SOURCES grpc_test.cpp
  LIBRARIES sluice::grpc sluice-test-redis-server)
