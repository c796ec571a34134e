find_program(SLUICE_NGINX nginx PATHS /usr/sbin)

sluice_add_test(sluice-gateway-test NATIVE_ONLY
  SOURCES program_test.cpp shared_store_test.cpp
  LIBRARIES sluice::httplib sluice-test-redis-server)
target_compile_definitions(sluice-gateway-test PRIVATE SLUICE_GATEWAY="$<TARGET_FILE:gateway>")
add_dependencies(sluice-gateway-test gateway)

if(SLUICE_NGINX)
  target_sources(sluice-gateway-test PRIVATE nginx_test.cpp)
  target_compile_definitions(sluice-gateway-test PRIVATE SLUICE_NGINX="${SLUICE_NGINX}")
else()
  message(STATUS "sluice: skipping the gateway's tests behind a proxy, which need nginx")
endif()
