# The optional targets, sluice::NAME. The build tree and the installed package both read this file,
# so a component is usable wherever its package is, whatever was there when sluice was installed.
#
# To add one, declare it below and put a user's program in tests/consumers/components/NAME.cpp. Its
# headers are those called NAME.hpp or in a folder called NAME. If its package has no CMake files,
# put a find module in this folder.

set(sluice_known_components "")

# sluice_declare_component(NAME TARGET find_package-argument...), where the package defines TARGET.
macro(sluice_declare_component name target)
  list(APPEND sluice_known_components ${name})
  set(sluice_${name}_library ${target})
  set(sluice_${name}_package ${ARGN})
endmacro()

foreach(sluice_library IN ITEMS asio beast)
  # A Boost that is built in the user's tree has a target for each library, and its Boost::headers
  # is empty.
  if(TARGET Boost::${sluice_library})
    sluice_declare_component(${sluice_library} Boost::${sluice_library} Boost 1.81 CONFIG)
  else()
    sluice_declare_component(${sluice_library} Boost::headers Boost 1.81 CONFIG)
  endif()
endforeach()
sluice_declare_component(grpc PkgConfig::sluice_grpc grpc++ 1.51 MODULE)
sluice_declare_component(httplib sluice::cpp-httplib cpp-httplib MODULE)
sluice_declare_component(redis sluice::hiredis hiredis MODULE)
sluice_declare_component(toml sluice::toml-libraries sluice-toml MODULE)
set(sluice_toml_needs "toml++ 3.3 (and, if std::chrono has no time zones, the date library's)")

# sluice_add_component(NAME PROBLEM [GLOBAL]) defines sluice::NAME, or sets PROBLEM to why it cannot.
function(sluice_add_component name problem_variable)
  set(${problem_variable} "" PARENT_SCOPE)
  if(TARGET sluice::${name})
    return()
  endif()
  if(NOT name IN_LIST sluice_known_components)
    list(JOIN sluice_known_components ", " known)
    set(${problem_variable} "there is no component '${name}', only: ${known}" PARENT_SCOPE)
    return()
  endif()
  if(NOT TARGET ${sluice_${name}_library})
    list(PREPEND CMAKE_MODULE_PATH "${CMAKE_CURRENT_FUNCTION_LIST_DIR}")
    find_package(${sluice_${name}_package} QUIET)
  endif()
  if(NOT TARGET ${sluice_${name}_library})
    list(REMOVE_ITEM sluice_${name}_package CONFIG MODULE)
    list(JOIN sluice_${name}_package " " package)
    if(DEFINED sluice_${name}_needs)
      set(package "${sluice_${name}_needs}")
    endif()
    set(${problem_variable} "sluice::${name} needs ${package}, which was not found" PARENT_SCOPE)
    return()
  endif()
  add_library(sluice::${name} INTERFACE IMPORTED ${ARGN})
  target_link_libraries(sluice::${name} INTERFACE sluice::sluice ${sluice_${name}_library})
endfunction()
