# A user's project that asks for the optional targets. NAME.cpp is a program that uses sluice::NAME.
cmake_minimum_required(VERSION 3.22)
project(component_consumer LANGUAGES CXX)
enable_testing()

file(GLOB components RELATIVE "${PROJECT_SOURCE_DIR}" *.cpp)
list(TRANSFORM components REPLACE "\\.cpp$" "")

if(REPOSITORY)
  set(SLUICE_COMPONENTS ${components})
  include(FetchContent)
  FetchContent_Declare(sluice GIT_REPOSITORY "${REPOSITORY}" GIT_TAG "${COMMIT}")
  FetchContent_MakeAvailable(sluice)
else()
  find_package(sluice REQUIRED COMPONENTS ${components})
endif()

foreach(component IN LISTS components)
  add_executable(${component} ${component}.cpp)
  target_link_libraries(${component} PRIVATE sluice::${component})
  add_test(NAME ${component} COMMAND ${component})
endforeach()
