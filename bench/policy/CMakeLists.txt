add_executable(sluice-bench-policy main.cpp)
target_include_directories(sluice-bench-policy PRIVATE ..)
target_link_libraries(sluice-bench-policy PRIVATE sluice::sluice)
sluice_strict_warnings(sluice-bench-policy)
