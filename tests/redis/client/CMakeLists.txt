sluice_add_test(sluice-redis-client-test
  SOURCES
    async_test.cpp
    cluster_test.cpp
    connection_test.cpp
    fake_server.cpp
    fork_test.cpp
    load_test.cpp
    logic_test.cpp
    outage_test.cpp
    script_test.cpp
    sentinel_test.cpp
    tls_test.cpp
    url_test.cpp
  LIBRARIES sluice-test-redis-server
  LABELS threads)
sluice_start_first(sluice-redis-client-test)
# These threads wait for sockets, so optimizing them would only lengthen the build.
target_compile_options(sluice-redis-client-test PRIVATE -O0)

find_program(SLUICE_OPENSSL_PROGRAM openssl)
target_compile_definitions(sluice-redis-client-test PRIVATE
  SLUICE_OPENSSL_PROGRAM="${SLUICE_OPENSSL_PROGRAM}")
