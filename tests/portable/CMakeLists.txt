# scripts/toolchains builds the same sources on other toolchains.
add_executable(sluice-portable-test
  algorithms.cpp calendar.cpp clocks.cpp http.cpp keys.cpp main.cpp threads.cpp)
sluice_combine_sources(sluice-portable-test)
target_include_directories(sluice-portable-test PRIVATE "${sluice_SOURCE_DIR}/tests")
target_link_libraries(sluice-portable-test PRIVATE sluice::sluice $<$<PLATFORM_ID:Windows>:ws2_32>)
sluice_strict_warnings(sluice-portable-test)
if(NOT MSVC)
  target_compile_options(sluice-portable-test PRIVATE -O0 -fno-exceptions -fno-rtti)
endif()

add_test(NAME sluice-portable-test COMMAND sluice-portable-test)
set_tests_properties(sluice-portable-test PROPERTIES TIMEOUT 300)
