# The adapters of the two web frameworks are tested with the middleware, in http/.
if(NOT TARGET sluice::asio)
  return()
endif()

sluice_add_test(sluice-asio-test UNOPTIMIZED
  SOURCES asio_property_test.cpp asio_slots_test.cpp asio_test.cpp
  LIBRARIES sluice::asio
  LABELS threads)
# Clang 14 cannot compile a coroutine with this one check of UndefinedBehaviorSanitizer.
target_compile_options(sluice-asio-test PRIVATE $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)
if(TARGET sluice-test-redis-server)
  target_sources(sluice-asio-test PRIVATE asio_on_redis_test.cpp)
  target_link_libraries(sluice-asio-test PRIVATE sluice::beast sluice-test-redis-server)
endif()
