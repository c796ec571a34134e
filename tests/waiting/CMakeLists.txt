sluice_add_test(sluice-waiting-test
  SOURCES handles_test.cpp throttle_test.cpp
  LABELS quick threads)
set(programs sluice-waiting-test)

if(TARGET sluice::asio)
  sluice_add_test(sluice-asio-test
    SOURCES asio_slots_test.cpp asio_test.cpp property_test.cpp
    LIBRARIES sluice::asio
    LABELS threads)
  list(APPEND programs sluice-asio-test)
  # Clang 14 cannot compile a coroutine with this one check of UndefinedBehaviorSanitizer.
  target_compile_options(sluice-asio-test PRIVATE $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)
  if(TARGET sluice-test-redis-server)
    target_sources(sluice-asio-test PRIVATE asio_on_redis_test.cpp)
    target_link_libraries(sluice-asio-test PRIVATE sluice::beast sluice-test-redis-server)
  endif()
endif()

# These threads race for locks, not cycles, so optimizing them would only lengthen the build.
foreach(program IN LISTS programs)
  target_compile_options(${program} PRIVATE $<$<NOT:$<CXX_COMPILER_ID:MSVC>>:-O0>)
endforeach()
