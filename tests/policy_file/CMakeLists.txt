if(NOT TARGET sluice::toml OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

sluice_add_test(sluice-policy-file-test
  SOURCES example_test.cpp files_test.cpp keys_test.cpp mutation_test.cpp refusal_test.cpp
  LIBRARIES sluice::toml sluice-test-process)
target_compile_definitions(sluice-policy-file-test PRIVATE
  SLUICE_PROJECT_FOLDER="${sluice_SOURCE_DIR}")
