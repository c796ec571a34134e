if(NOT TARGET sluice::beast OR NOT TARGET sluice::httplib OR NOT TARGET sluice-test-redis-server)
  message(STATUS "sluice: skipping the HTTP tests, which need Boost, cpp-httplib and Redis")
  return()
endif()
sluice_find_dependency(nlohmann_json)
if(NOT sluice_has_nlohmann_json)
  message(STATUS "sluice: skipping the HTTP tests, which need nlohmann_json")
  return()
endif()

# Each framework is slow to compile, so it is read once, apart from the limiters and GoogleTest.
add_library(sluice-test-http-servers STATIC EXCLUDE_FROM_ALL beast_server.cpp httplib_server.cpp)
target_include_directories(sluice-test-http-servers PUBLIC "${sluice_SOURCE_DIR}/tests")
target_link_libraries(sluice-test-http-servers PRIVATE sluice::beast sluice::httplib)
target_compile_options(sluice-test-http-servers PRIVATE $<$<NOT:$<CXX_COMPILER_ID:MSVC>>:-O0>)
sluice_strict_warnings(sluice-test-http-servers)

sluice_add_test(sluice-http-test
  SOURCES
    client_identifier_test.cpp
    connection_test.cpp
    fields_test.cpp
    options_test.cpp
    store_test.cpp
    toy_framework_test.cpp
  LIBRARIES sluice-test-http-servers sluice-test-redis-server nlohmann_json::nlohmann_json)
