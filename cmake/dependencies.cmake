# The packages that the tests, the benchmarks and the picker use. The library itself needs none.

option(SLUICE_FETCH_DEPENDENCIES "Download a pinned version of each package that is not installed" OFF)
option(SLUICE_REQUIRE_DEPENDENCIES "Fail on a missing package instead of leaving a part out" OFF)

list(APPEND CMAKE_MODULE_PATH "${CMAKE_CURRENT_LIST_DIR}/modules")
include("${CMAKE_CURRENT_LIST_DIR}/fetch.cmake")

# Finds or fetches the package `name`, and sets sluice_has_NAME to whether its targets exist.
function(sluice_find_dependency name)
  if(NOT DEFINED sluice_target_of_${name})
    message(FATAL_ERROR "sluice_find_dependency: cmake/fetch.cmake does not list ${name}")
  endif()
  set(target ${sluice_target_of_${name}})
  if(NOT TARGET ${target})
    find_package(${name} QUIET)
  endif()
  if(NOT TARGET ${target} AND SLUICE_FETCH_DEPENDENCIES)
    sluice_fetch(${name})
  endif()
  if(TARGET ${target})
    set(sluice_has_${name} TRUE PARENT_SCOPE)
  else()
    set(sluice_has_${name} FALSE PARENT_SCOPE)
  endif()
endfunction()

# sluice_add_part(DIRECTORY [NATIVE_ONLY] [NEEDS package...])
#
# Adds the directory if its packages are there, and otherwise says what is left out and why.
# A cross build leaves out a part that is NATIVE_ONLY.
function(sluice_add_part directory)
  cmake_parse_arguments(PARSE_ARGV 1 part NATIVE_ONLY "" NEEDS)
  if(part_NATIVE_ONLY AND CMAKE_CROSSCOMPILING)
    return()
  endif()
  set(missing "")
  foreach(name IN LISTS part_NEEDS)
    sluice_find_dependency(${name})
    if(NOT sluice_has_${name})
      list(APPEND missing ${name})
    endif()
  endforeach()
  list(JOIN missing ", " missing)

  set(advice "Install what is missing, or configure with -DSLUICE_FETCH_DEPENDENCIES=ON.")
  if(SLUICE_REQUIRE_DEPENDENCIES AND missing)
    message(FATAL_ERROR "sluice: ${directory} needs ${missing}. ${advice}")
  elseif(missing)
    message(STATUS "sluice: leaving out ${directory}, which needs ${missing}. ${advice}")
  else()
    add_subdirectory(${directory})
  endif()
endfunction()
