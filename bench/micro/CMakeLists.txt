add_executable(sluice-bench limiters.cpp main.cpp measure.cpp peers.cpp report.cpp)
target_link_libraries(sluice-bench PRIVATE sluice::sluice benchmark::benchmark)
sluice_strict_warnings(sluice-bench)

# folly's bucket is all in its header. The folder goes last, so that its other headers hide none.
find_path(SLUICE_FOLLY_INCLUDE_DIR folly/TokenBucket.h HINTS ENV SLUICE_FOLLY_PREFIX PATH_SUFFIXES include)
if(SLUICE_FOLLY_INCLUDE_DIR)
  target_compile_definitions(sluice-bench PRIVATE SLUICE_HAS_FOLLY GLOG_USE_GLOG_EXPORT)
  target_compile_options(sluice-bench PRIVATE "-idirafter${SLUICE_FOLLY_INCLUDE_DIR}")
else()
  message(STATUS "sluice: leaving folly out of the benchmarks. Set SLUICE_FOLLY_PREFIX to compare with it.")
endif()
