# The search visits millions of states, so it is optimized in every kind of build.
add_library(sluice-stepping STATIC EXCLUDE_FROM_ALL
  ../support/stepping_explorer.cpp ../support/stepping_limiter.cpp)
target_include_directories(sluice-stepping PUBLIC "${sluice_SOURCE_DIR}/tests")
target_link_libraries(sluice-stepping PUBLIC sluice::sluice)
sluice_strict_warnings(sluice-stepping)
if(NOT MSVC)
  target_compile_options(sluice-stepping PRIVATE -O1)
endif()

# It replaces the processor's atomics, so an emulator would add nothing but minutes.
sluice_add_test(sluice-interleaving-test NATIVE_ONLY
  SOURCES interleaving_test.cpp
  LIBRARIES sluice-stepping
  LABELS exhaustive)

# Its threads are coroutines, on glibc's contexts.
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  sluice_add_test(sluice-locked-interleaving-test NATIVE_ONLY
    SOURCES denied_until_test.cpp open_batch_test.cpp open_shard_test.cpp
    LABELS exhaustive)
endif()
