# scripts/toolchains builds the same sources on other toolchains.
add_executable(sluice-portable-test
  algorithms.cpp calendar.cpp clocks.cpp concurrency.cpp http.cpp keys.cpp main.cpp threads.cpp
  upstream.cpp)
sluice_combine_sources(sluice-portable-test)
target_include_directories(sluice-portable-test PRIVATE "${sluice_SOURCE_DIR}/tests")
target_link_libraries(sluice-portable-test PRIVATE $<$<PLATFORM_ID:Windows>:ws2_32>)
sluice_strict_warnings(sluice-portable-test)
if(NOT MSVC)
  target_compile_options(sluice-portable-test PRIVATE -O0 -fno-exceptions -fno-rtti)
endif()

# One build tests scripts/single-header too: its output stands for the entry points.
if(CMAKE_BUILD_TYPE STREQUAL "Release" AND CMAKE_HOST_UNIX)
  set(script "${sluice_SOURCE_DIR}/scripts/single-header")
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/single")
  file(MAKE_DIRECTORY "${folder}/sluice")
  foreach(name IN ITEMS sluice.hpp http.hpp upstream.hpp)
    add_custom_command(OUTPUT "${folder}/sluice/${name}"
      COMMAND "${script}" ${name} > "${folder}/sluice/${name}"
      DEPENDS "${script}" ${sluice_headers})
    target_sources(sluice-portable-test PRIVATE "${folder}/sluice/${name}")
  endforeach()
  # Without include/, an #include that the script left behind is an error.
  target_include_directories(sluice-portable-test PRIVATE "${folder}")
  target_link_libraries(sluice-portable-test PRIVATE Threads::Threads)
else()
  target_link_libraries(sluice-portable-test PRIVATE sluice::sluice)
endif()

add_test(NAME sluice-portable-test COMMAND sluice-portable-test)
set_tests_properties(sluice-portable-test PROPERTIES TIMEOUT 300)
