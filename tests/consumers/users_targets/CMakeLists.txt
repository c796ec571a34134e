# A user's tree that has hiredis and Boost as FetchContent leaves them: hiredis with its header at
# the top of its folder, and Boost with an empty Boost::headers. The stand-ins lead to the system's.
cmake_minimum_required(VERSION 3.22)
project(users_targets LANGUAGES CXX)

add_library(hiredis::hiredis INTERFACE IMPORTED)
target_include_directories(hiredis::hiredis INTERFACE "${PROJECT_SOURCE_DIR}/hiredis-source")
target_link_libraries(hiredis::hiredis INTERFACE hiredis)
foreach(library IN ITEMS asio beast headers)
  add_library(Boost::${library} INTERFACE IMPORTED)
endforeach()
target_compile_definitions(Boost::asio INTERFACE USERS_ASIO)
target_compile_definitions(Boost::beast INTERFACE USERS_BEAST)

set(SLUICE_COMPONENTS asio beast redis)
add_subdirectory("${CHECKOUT}" sluice)
add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE sluice::asio sluice::beast sluice::redis)
