# Each example is also a test, which passes when the program exits with 0.
foreach(example IN ITEMS
    copy_at_bandwidth
    crawler
    exchange_client
    first_limiter
    llm_client
    log_throttle
    login_lockout
    monthly_plan
    own_algorithm
    per_address
    testing_with_manual_clock)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE sluice::sluice)
  sluice_strict_warnings(${example})
  # Optimizing an example takes far longer than running it.
  if(NOT MSVC)
    target_compile_options(${example} PRIVATE -O0)
  endif()
  add_test(NAME example_${example} COMMAND ${example})
  set_tests_properties(example_${example} PROPERTIES TIMEOUT 30)
  sluice_label_test(example_${example} ${example} quick)
endforeach()

# It needs a server, so the Redis tests run it.
if(TARGET sluice::redis)
  add_executable(shared_limit shared_limit.cpp)
  target_link_libraries(shared_limit PRIVATE sluice::redis)
  sluice_strict_warnings(shared_limit)
  if(NOT MSVC)
    target_compile_options(shared_limit PRIVATE -O0)
  endif()
endif()

# It is a server, so the HTTP tests run it.
if(TARGET sluice::redis AND TARGET sluice::beast)
  add_executable(beast_server beast_server.cpp)
  target_link_libraries(beast_server PRIVATE sluice::beast sluice::redis)
  sluice_strict_warnings(beast_server)
  if(NOT MSVC)
    target_compile_options(beast_server PRIVATE -O0)
  endif()
endif()

# It is a server, so the mapped file's tests run it.
if(TARGET sluice::httplib AND CMAKE_SYSTEM_NAME STREQUAL "Linux")
  add_executable(prefork_server prefork_server.cpp)
  target_link_libraries(prefork_server PRIVATE sluice::httplib)
  sluice_strict_warnings(prefork_server)
  target_compile_options(prefork_server PRIVATE -O0)
endif()

# It is a server, so the gateway's tests run it.
if(TARGET sluice::httplib AND TARGET sluice::toml)
  add_executable(api_server api_server.cpp)
  target_link_libraries(api_server PRIVATE sluice::httplib sluice::toml)
  sluice_strict_warnings(api_server)
  if(NOT MSVC)
    target_compile_options(api_server PRIVATE -O0)
  endif()
endif()
