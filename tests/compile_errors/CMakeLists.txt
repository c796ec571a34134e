# Each source holds one mistake, under #ifdef MISTAKE, and its first line gives the words that the
# compiler must say.
file(GLOB cases CONFIGURE_DEPENDS *.cpp)

# A case whose name ends in _on_COMPONENT needs that component.
set(libraries sluice::sluice)
foreach(component IN ITEMS beast httplib)
  if(TARGET sluice::${component})
    list(APPEND libraries sluice::${component})
  else()
    list(FILTER cases EXCLUDE REGEX "_on_${component}[.]cpp$")
  endif()
endforeach()

# Without their mistakes the cases compile, all as one unit. clang-tidy reads them through this too.
add_library(sluice-corrected-mistakes OBJECT EXCLUDE_FROM_ALL ${cases})
sluice_combine_sources(sluice-corrected-mistakes)
target_link_libraries(sluice-corrected-mistakes PRIVATE ${libraries})
sluice_strict_warnings(sluice-corrected-mistakes)

# The errors do not depend on the build, so one build checks them.
if(CMAKE_CROSSCOMPILING OR MSVC OR NOT CMAKE_BUILD_TYPE STREQUAL "Release"
   OR NOT CMAKE_CXX_COMPILER_ID MATCHES "^(GNU|Clang)$")
  return()
endif()

set_target_properties(sluice-corrected-mistakes PROPERTIES EXCLUDE_FROM_ALL OFF)
target_compile_options(sluice-corrected-mistakes PRIVATE -O0)

separate_arguments(flags NATIVE_COMMAND "${CMAKE_CXX_FLAGS}")
set(compile "${CMAKE_CXX_COMPILER}" ${flags} "-std=c++${CMAKE_CXX_STANDARD}"
  "-I${sluice_SOURCE_DIR}/include" -fdiagnostics-color=never)

# version.hpp needs no C++20.
file(GLOB entry_points CONFIGURE_DEPENDS RELATIVE "${sluice_SOURCE_DIR}/include"
  "${sluice_SOURCE_DIR}/include/sluice/*.hpp" "${sluice_SOURCE_DIR}/include/sluice/policy/*.hpp")
list(REMOVE_ITEM entry_points sluice/version.hpp)
list(APPEND entry_points
  sluice/algorithm/algorithm.hpp sluice/algorithm/any_algorithm.hpp sluice/redis/redis_limiter.hpp)
add_test(NAME compile_error_old_standard COMMAND "${CMAKE_COMMAND}" "-DCOMPILE=${compile}"
  "-DHEADERS=${entry_points}" -P "${CMAKE_CURRENT_SOURCE_DIR}/expect_cpp20.cmake")
set_tests_properties(compile_error_old_standard PROPERTIES ENVIRONMENT LC_ALL=C)

# A quoted line of source could hold the expected words.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  list(APPEND compile -fno-diagnostics-show-caret)
else()
  list(APPEND compile -fno-caret-diagnostics)
endif()

# Reading the headers is most of a case's time, so they are precompiled.
set(header "${CMAKE_CURRENT_BINARY_DIR}/precompiled.hpp")
file(CONFIGURE OUTPUT "${header}" CONTENT "#include <sluice/sluice.hpp>\n")
add_test(NAME compile_error_setup COMMAND ${compile} -x c++-header "${header}" -o "${header}.gch")
set_tests_properties(compile_error_setup PROPERTIES FIXTURES_SETUP precompiled_header)

foreach(case IN LISTS cases)
  get_filename_component(name "${case}" NAME_WE)
  set(folders "$<TARGET_PROPERTY:sluice-corrected-mistakes,INCLUDE_DIRECTORIES>")
  add_test(NAME compile_error_${name} COMMAND "${CMAKE_COMMAND}"
    "-DCOMPILE=${compile};-include;${header};-I$<JOIN:${folders},;-I>" "-DCASE=${case}"
    -P "${CMAKE_CURRENT_SOURCE_DIR}/expect_error.cmake")
  set_tests_properties(compile_error_${name} PROPERTIES
    FIXTURES_REQUIRED precompiled_header ENVIRONMENT LC_ALL=C)
endforeach()
