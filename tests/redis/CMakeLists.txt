if(CMAKE_CROSSCOMPILING)
  return()
endif()

# The environment variable SLUICE_REDIS_SERVER names another program for one run.
find_program(SLUICE_REDIS_SERVER NAMES redis-server valkey-server)
if(NOT TARGET sluice::redis OR NOT SLUICE_REDIS_SERVER)
  message(STATUS "sluice: skipping the Redis tests, which need hiredis and redis-server")
  return()
endif()

add_library(sluice-test-redis-server STATIC EXCLUDE_FROM_ALL
  ../support/redis_proxy.cpp ../support/redis_server.cpp)
target_link_libraries(sluice-test-redis-server PUBLIC sluice-test-process sluice::redis)
target_compile_definitions(sluice-test-redis-server PRIVATE
  SLUICE_REDIS_SERVER="${SLUICE_REDIS_SERVER}")
sluice_strict_warnings(sluice-test-redis-server)

add_subdirectory(client)
add_subdirectory(fault)
add_subdirectory(limiter)

# Where Valkey is installed beside Redis, every test runs on both.
find_program(SLUICE_VALKEY_SERVER valkey-server)
if(SLUICE_VALKEY_SERVER AND NOT SLUICE_VALKEY_SERVER STREQUAL SLUICE_REDIS_SERVER)
  foreach(folder client limiter)
    get_directory_property(programs DIRECTORY ${folder} TESTS)
    foreach(program IN LISTS programs)
      if(TARGET ${program})
        add_test(NAME ${program}-on-valkey COMMAND ${program})
        set_tests_properties(${program}-on-valkey PROPERTIES
          ENVIRONMENT "SLUICE_REDIS_SERVER=${SLUICE_VALKEY_SERVER}" TIMEOUT 300)
      endif()
    endforeach()
  endforeach()
endif()
