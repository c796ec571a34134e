cmake_minimum_required(VERSION 3.22...3.25)

include(cmake/version.cmake)
sluice_read_version("${CMAKE_CURRENT_SOURCE_DIR}/include/sluice/version.hpp" sluice_version)
project(sluice VERSION ${sluice_version} DESCRIPTION "A header-only C++20 rate limiter" LANGUAGES CXX)

option(SLUICE_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(SLUICE_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(SLUICE_BUILD_BENCHMARKS "Build sluice-bench" ${PROJECT_IS_TOP_LEVEL})
option(SLUICE_BUILD_PICKER "Build sluice-pick" ${PROJECT_IS_TOP_LEVEL})
option(SLUICE_INSTALL "Install the headers and the package files" ${PROJECT_IS_TOP_LEVEL})
set(SLUICE_COMPONENTS "" CACHE STRING "The optional targets that must exist, such as asio")

find_package(Threads REQUIRED)

add_library(sluice INTERFACE)
add_library(sluice::sluice ALIAS sluice)
target_compile_features(sluice INTERFACE cxx_std_20)
target_link_libraries(sluice INTERFACE Threads::Threads)

file(GLOB_RECURSE sluice_headers CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/include/*.hpp")
if(CMAKE_VERSION VERSION_GREATER_EQUAL 3.23)
  target_sources(sluice INTERFACE FILE_SET HEADERS BASE_DIRS include FILES ${sluice_headers})
else() # Ubuntu 22.04's CMake has no file sets.
  target_include_directories(sluice INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
endif()

include(cmake/components/components.cmake)
foreach(component IN LISTS SLUICE_COMPONENTS)
  sluice_add_component(${component} problem GLOBAL)
  if(problem)
    message(FATAL_ERROR "sluice: ${problem}")
  endif()
endforeach()

if(SLUICE_INSTALL)
  include(cmake/install.cmake)
endif()

# A consumer stops here: the rest builds sluice's own programs.
if(NOT (SLUICE_BUILD_TESTS OR SLUICE_BUILD_EXAMPLES OR SLUICE_BUILD_BENCHMARKS OR SLUICE_BUILD_PICKER))
  return()
endif()

include(cmake/development.cmake)
include(cmake/dependencies.cmake)
sluice_add_available_components()

if(SLUICE_BUILD_TESTS)
  enable_testing()
endif()

if(SLUICE_BUILD_EXAMPLES)
  sluice_add_part(examples)
endif()
if(SLUICE_BUILD_BENCHMARKS)
  sluice_add_part(bench/micro NEEDS benchmark)
endif()
if(SLUICE_BUILD_PICKER)
  sluice_add_part(bench/pick NEEDS CLI11 date fmt libcsv nlohmann_json)
endif()
if(SLUICE_BUILD_TESTS)
  sluice_add_header_check(${sluice_headers})
  sluice_add_part(tests NEEDS GTest)
endif()
if(SLUICE_BUILD_BENCHMARKS AND TARGET sluice-test-redis-server) # It starts a server as the tests do.
  add_subdirectory(bench/redis)
endif()
