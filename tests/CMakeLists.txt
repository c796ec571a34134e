if(TARGET sluice-pick AND EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/pick/CMakeLists.txt")
  add_subdirectory(pick)
endif()
