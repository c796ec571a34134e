add_executable(sluice-bench-redis-client main.cpp)
target_link_libraries(sluice-bench-redis-client PRIVATE sluice::redis sluice-test-redis-server)
sluice_strict_warnings(sluice-bench-redis-client)
