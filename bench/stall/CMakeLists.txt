add_executable(sluice-bench-stall EXCLUDE_FROM_ALL main.cpp)
target_link_libraries(sluice-bench-stall PRIVATE sluice-test-redis-server)
target_compile_definitions(sluice-bench-stall PRIVATE
  SLUICE_BEAST_SERVER="$<TARGET_FILE:beast_server>")
sluice_strict_warnings(sluice-bench-stall)
add_dependencies(sluice-bench-stall beast_server)
