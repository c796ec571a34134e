add_executable(sluice-bench limiters.cpp main.cpp measure.cpp peers.cpp report.cpp)
target_link_libraries(sluice-bench PRIVATE sluice::sluice benchmark::benchmark)
sluice_strict_warnings(sluice-bench)

find_path(SLUICE_FOLLY_INCLUDE_DIR folly/TokenBucket.h
  HINTS ${SLUICE_FOLLY_PREFIX} ENV SLUICE_FOLLY_PREFIX PATH_SUFFIXES include)
if(NOT SLUICE_FOLLY_INCLUDE_DIR)
  message(STATUS "sluice: leaving out sluice-bench-keys and the comparison with folly. "
                 "Set SLUICE_FOLLY_PREFIX to build them.")
  return()
endif()

# folly's bucket is all in its header. The folder goes last, so that its other headers hide none.
add_library(sluice_folly INTERFACE)
target_compile_definitions(sluice_folly INTERFACE SLUICE_HAS_FOLLY GLOG_USE_GLOG_EXPORT)
target_compile_options(sluice_folly INTERFACE "-idirafter${SLUICE_FOLLY_INCLUDE_DIR}")
target_link_libraries(sluice-bench PRIVATE sluice_folly)

find_package(absl QUIET)
if(NOT TARGET absl::flat_hash_map)
  message(STATUS "sluice: leaving out sluice-bench-keys, which needs Abseil.")
  return()
endif()

add_executable(sluice-bench-keys keys_main.cpp)
target_link_libraries(sluice-bench-keys PRIVATE sluice::sluice sluice_folly absl::flat_hash_map absl::hash)
sluice_strict_warnings(sluice-bench-keys)
