add_executable(sluice-bench-redis main.cpp)
target_link_libraries(sluice-bench-redis PRIVATE sluice::redis sluice-test-redis-server)
sluice_strict_warnings(sluice-bench-redis)
