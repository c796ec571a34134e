add_executable(sluice-bench-concurrency main.cpp)
target_include_directories(sluice-bench-concurrency PRIVATE ..)
target_link_libraries(sluice-bench-concurrency PRIVATE sluice::sluice)
sluice_strict_warnings(sluice-bench-concurrency)
