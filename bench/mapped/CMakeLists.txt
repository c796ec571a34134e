add_executable(sluice-bench-mapped main.cpp)
target_include_directories(sluice-bench-mapped PRIVATE ..)
target_link_libraries(sluice-bench-mapped PRIVATE sluice::redis sluice-test-redis-server)
sluice_strict_warnings(sluice-bench-mapped)
