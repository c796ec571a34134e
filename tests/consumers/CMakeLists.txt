# A user's project, which gets sluice by METHOD. The script beside it builds it elsewhere.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)
enable_testing()

if(METHOD STREQUAL "find_package")
  find_package(sluice ${VERSION} EXACT REQUIRED)
elseif(METHOD STREQUAL "fetch_content")
  include(FetchContent)
  FetchContent_Declare(sluice GIT_REPOSITORY "${REPOSITORY}" GIT_TAG "${COMMIT}")
  FetchContent_MakeAvailable(sluice)
elseif(METHOD STREQUAL "add_subdirectory")
  add_subdirectory("${CHECKOUT}" sluice)
else()
  message(FATAL_ERROR "Unknown METHOD '${METHOD}'")
endif()

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE sluice::sluice)

# The rest checks that sluice brought nothing but its headers, C++20 and threads.

function(expect what actual expected)
  if(NOT actual STREQUAL expected)
    message(SEND_ERROR "${what}: expected '${expected}', got '${actual}'")
  endif()
endfunction()

function(expect_property name expected)
  get_property(actual TARGET sluice::sluice PROPERTY ${name})
  expect(${name} "${actual}" "${expected}")
endfunction()

expect_property(INTERFACE_COMPILE_FEATURES cxx_std_20)
expect_property(INTERFACE_LINK_LIBRARIES Threads::Threads)
expect_property(INTERFACE_COMPILE_DEFINITIONS "")
expect_property(INTERFACE_COMPILE_OPTIONS "")
expect_property(INTERFACE_LINK_OPTIONS "")
foreach(variable IN ITEMS CMAKE_BUILD_TYPE CMAKE_CXX_FLAGS CMAKE_CXX_STANDARD CMAKE_MODULE_PATH)
  expect(${variable} "${${variable}}" "")
endforeach()

get_property(packages GLOBAL PROPERTY PACKAGES_FOUND)
get_property(missing_packages GLOBAL PROPERTY PACKAGES_NOT_FOUND)
list(APPEND packages ${missing_packages})
list(REMOVE_ITEM packages sluice Git) # FetchContent looks for Git.
expect("packages looked for" "${packages}" Threads)

if(NOT METHOD STREQUAL "find_package")
  get_directory_property(targets DIRECTORY "${sluice_SOURCE_DIR}" BUILDSYSTEM_TARGETS)
  get_directory_property(children DIRECTORY "${sluice_SOURCE_DIR}" SUBDIRECTORIES)
  expect("sluice's targets" "${targets}" sluice)
  expect("sluice's subdirectories" "${children}" "")
endif()
