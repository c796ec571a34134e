add_executable(sluice-bench-scaling main.cpp)
target_link_libraries(sluice-bench-scaling PRIVATE sluice::sluice)
sluice_strict_warnings(sluice-bench-scaling)
