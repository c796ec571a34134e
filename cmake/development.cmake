# Settings and functions for sluice's own programs. None of this reaches a consumer.

option(SLUICE_WARNINGS_AS_ERRORS "Fail the build on a warning in sluice's own programs" OFF)
set(SLUICE_TRACES_DIR "" CACHE PATH "Folder of recorded traffic; without it, replay tests are skipped")

# An unoptimized picker or benchmark would report times that no user will see.
get_property(sluice_multi_config GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
if(PROJECT_IS_TOP_LEVEL AND NOT sluice_multi_config AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
endif()

if(NOT DEFINED CMAKE_CXX_STANDARD)
  set(CMAKE_CXX_STANDARD 20)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)

# GCC compiles these programs about a tenth faster if it collects its garbage only past a gigabyte.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  add_compile_options(--param=ggc-min-heapsize=1000000)
endif()

function(sluice_strict_warnings target)
  if(MSVC)
    # C4324 reports the padding that alignas asks for.
    target_compile_options(${target} PRIVATE /W4 /wd4324 /permissive- $<$<BOOL:${SLUICE_WARNINGS_AS_ERRORS}>:/WX>)
  else()
    target_compile_options(${target} PRIVATE
      -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wold-style-cast
      $<$<BOOL:${SLUICE_WARNINGS_AS_ERRORS}>:-Werror>)
  endif()
endfunction()

# Compiles the target's sources as one unit, so that the headers they share are read once. Names in
# their unnamed namespaces must then differ. -DCMAKE_UNITY_BUILD=OFF compiles each file alone.
function(sluice_combine_sources target)
  if(DEFINED CMAKE_UNITY_BUILD AND NOT CMAKE_UNITY_BUILD)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  # No source is the main file now. GCC takes its unnamed namespace for a header's, and clang does
  # not look for unused constants in it.
  target_compile_options(${target} PRIVATE
    "$<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage;-Wunused-const-variable=2>")
endfunction()

# For code that tests run millions of times. Full optimization would take twice as long to compile.
function(sluice_optimize_lightly target)
  target_compile_options(${target} PRIVATE
    $<$<AND:$<CONFIG:Release>,$<NOT:$<CXX_COMPILER_ID:MSVC>>>:-O1>)
endfunction()

function(sluice_do_not_optimize target)
  target_compile_options(${target} PRIVATE $<$<NOT:$<CXX_COMPILER_ID:MSVC>>:-O0>)
endfunction()

# sluice_add_test(NAME [NATIVE_ONLY] [UNOPTIMIZED]
#                 SOURCES file... [LIBRARIES target...] [LABELS label...])
#
# Builds one GoogleTest program and registers it as one CTest test. The target sluice-tests-LABEL
# builds just the tests with that label. scripts/test runs those labelled `quick`, ThreadSanitizer
# those labelled `threads`, and no sanitizer those labelled `exhaustive`.
# A cross build leaves out a test that is NATIVE_ONLY, as one that needs a server or a package is.
function(sluice_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "NATIVE_ONLY;UNOPTIMIZED" "" "SOURCES;LIBRARIES;LABELS")
  if(test_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "sluice_add_test(${name}): unknown arguments ${test_UNPARSED_ARGUMENTS}")
  endif()
  if(test_NATIVE_ONLY AND CMAKE_CROSSCOMPILING)
    return()
  endif()
  if("exhaustive" IN_LIST test_LABELS AND CMAKE_CXX_FLAGS MATCHES "-fsanitize")
    return()
  endif()
  add_executable(${name} ${test_SOURCES})
  sluice_combine_sources(${name})
  target_include_directories(${name} PRIVATE "${sluice_SOURCE_DIR}/tests")
  target_link_libraries(${name} PRIVATE sluice::sluice GTest::gmock_main ${test_LIBRARIES})
  sluice_strict_warnings(${name})
  # Optimizing GoogleTest's macros takes longer than the tests run. Races show best at full speed,
  # so tests of threads keep the build's optimization, as do the libraries that a test links.
  # UNOPTIMIZED is for those whose threads race for locks, not cycles.
  if(test_UNOPTIMIZED OR NOT "threads" IN_LIST test_LABELS)
    sluice_do_not_optimize(${name})
  endif()

  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300)
  sluice_label_test(${name} ${name} ${test_LABELS})
endfunction()

# sluice_label_test(TEST PROGRAM LABEL...) also makes the target sluice-tests-LABEL build PROGRAM.
function(sluice_label_test test program)
  set_tests_properties(${test} PROPERTIES LABELS "${ARGN}")
  foreach(label IN LISTS ARGN)
    if(NOT TARGET sluice-tests-${label})
      add_custom_target(sluice-tests-${label})
    endif()
    add_dependencies(sluice-tests-${label} ${program})
  endforeach()
endfunction()

# For a long test, which would otherwise leave the other processors idle at the end of a run.
function(sluice_start_first test)
  if(TEST ${test})
    set_tests_properties(${test} PROPERTIES COST 100)
  endif()
endfunction()

# Compiles each header as the only include of a source file, with no library but `library`.
function(sluice_check_headers target library)
  add_library(${target} OBJECT EXCLUDE_FROM_ALL)
  foreach(name IN LISTS ARGN)
    set(source "${sluice_BINARY_DIR}/header-check/${name}.cpp")
    # Twice, which fails where the include guard is missing.
    file(CONFIGURE OUTPUT "${source}" CONTENT "#include <@name@>\n#include <@name@>\n" @ONLY)
    target_sources(${target} PRIVATE "${source}")
  endforeach()
  target_link_libraries(${target} PRIVATE ${library})
  sluice_strict_warnings(${target})
  target_compile_options(${target} PRIVATE $<IF:$<CXX_COMPILER_ID:MSVC>,/Zs,-fsyntax-only>)
endfunction()

# The target sluice-header-check checks the entry points of the core and of each component that
# exists. Those below the root are the ones that the manual of a release shows.
function(sluice_add_header_check)
  set(core "")
  foreach(header IN LISTS ARGN)
    file(RELATIVE_PATH name "${sluice_SOURCE_DIR}/include" "${header}")
    list(APPEND core "${name}")
  endforeach()
  string(JOIN "|" entry_points "[a-z_]+" "algorithm/(any_)?algorithm"
    "policy/(beast|grpc|httplib|redis|toml)" "redis/redis_limiter")
  list(FILTER core INCLUDE REGEX "^sluice/(${entry_points})[.]hpp$")
  if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
    list(FILTER core EXCLUDE REGEX "/mapped[.]")
  endif()
  add_custom_target(sluice-header-check)
  foreach(component IN LISTS sluice_known_components)
    set(own ${core})
    list(FILTER own INCLUDE REGEX "/${component}[./]")
    list(REMOVE_ITEM core ${own})
    if(TARGET sluice::${component})
      sluice_check_headers(sluice-header-check-${component} sluice::${component} ${own})
      add_dependencies(sluice-header-check sluice-header-check-${component})
    endif()
  endforeach()
  sluice_check_headers(sluice-header-check-core sluice::sluice ${core})
  add_dependencies(sluice-header-check sluice-header-check-core)
endfunction()
