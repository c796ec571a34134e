# Every algorithm on every lock is instantiated here, once, for all the test programs.
add_library(sluice-test-support STATIC EXCLUDE_FROM_ALL support/limiter_handle.cpp support/model.cpp)
target_include_directories(sluice-test-support PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(sluice-test-support PUBLIC sluice::sluice)
sluice_strict_warnings(sluice-test-support)
sluice_optimize_lightly(sluice-test-support)
# The model is slow by design and quick to compile, so every build optimizes it.
set_source_files_properties(support/model.cpp PROPERTIES
  COMPILE_OPTIONS "$<$<NOT:$<CXX_COMPILER_ID:MSVC>>:-O2>")

add_library(sluice-test-process STATIC EXCLUDE_FROM_ALL support/process.cpp)
target_include_directories(sluice-test-process PUBLIC "${sluice_SOURCE_DIR}/tests")
sluice_strict_warnings(sluice-test-process)

sluice_add_test(sluice-core-test
  SOURCES
    algorithm/common_rules_test.cpp
    algorithm/construction_test.cpp
    algorithm/property_test.cpp
    algorithm/ring_window_test.cpp
    algorithm/sliding_log_test.cpp
    algorithm/sliding_window_test.cpp
    algorithm/users_algorithm_test.cpp
    algorithm/worked_cases_test.cpp
    clock/calibration_test.cpp
    clock/real_clocks_test.cpp
    detail/wide_test.cpp
    own_time_test.cpp
    rate_limiter_test.cpp
    rate_test.cpp
  LIBRARIES sluice-test-support
  LABELS quick)

sluice_add_test(sluice-threads-test
  SOURCES clock/manual_clock_test.cpp leased_limiter_test.cpp lock/threads_test.cpp
  LIBRARIES sluice-test-support
  LABELS quick threads)

# A program of its own, because it replaces operator new.
sluice_add_test(sluice-memory-test
  SOURCES lock/memory_test.cpp support/watched_heap.cpp
  LIBRARIES sluice-test-support)

sluice_add_test(sluice-no-exceptions-test SOURCES detail/no_exceptions_test.cpp)
target_compile_options(sluice-no-exceptions-test PRIVATE -fno-exceptions)

if(CMAKE_CROSSCOMPILING AND CMAKE_SYSTEM_NAME STREQUAL "Linux" AND CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  sluice_add_test(sluice-pair-load-test SOURCES detail/pair_load_test.cpp)
  target_link_options(sluice-pair-load-test PRIVATE LINKER:--wrap=getauxval)
endif()

if(TARGET sluice-pick AND EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/pick/CMakeLists.txt")
  add_subdirectory(pick)
endif()

add_subdirectory(lock)
add_subdirectory(keys)
add_subdirectory(compile_errors)
add_subdirectory(docs)
add_subdirectory(operations)
add_subdirectory(portable)
add_subdirectory(redis)
add_subdirectory(waiting)
add_subdirectory(concurrency)
add_subdirectory(contract)
add_subdirectory(grpc)
add_subdirectory(http)
add_subdirectory(mapped)
add_subdirectory(calendar)
add_subdirectory(policy)
add_subdirectory(policy_file)
if(TARGET gateway AND TARGET sluice-test-redis-server)
  add_subdirectory(gateway)
endif()
