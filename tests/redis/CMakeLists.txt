if(CMAKE_CROSSCOMPILING)
  return()
endif()

# The environment variable SLUICE_REDIS_SERVER names another program for one run.
find_program(SLUICE_REDIS_SERVER NAMES redis-server valkey-server)
if(NOT TARGET sluice::redis OR NOT SLUICE_REDIS_SERVER)
  message(STATUS "sluice: skipping the Redis tests, which need hiredis and redis-server")
  return()
endif()

add_library(sluice-test-process STATIC EXCLUDE_FROM_ALL ../support/process.cpp)
target_include_directories(sluice-test-process PUBLIC "${sluice_SOURCE_DIR}/tests")
sluice_strict_warnings(sluice-test-process)

add_library(sluice-test-redis-server STATIC EXCLUDE_FROM_ALL ../support/redis_server.cpp)
target_link_libraries(sluice-test-redis-server PUBLIC sluice-test-process sluice::redis)
target_compile_definitions(sluice-test-redis-server PRIVATE
  SLUICE_REDIS_SERVER="${SLUICE_REDIS_SERVER}")
sluice_strict_warnings(sluice-test-redis-server)

add_subdirectory(client)
if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/limiter/CMakeLists.txt")
  add_subdirectory(limiter)
endif()
