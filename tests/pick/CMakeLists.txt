sluice_add_test(pick_test
  SOURCES input_test.cpp program_test.cpp recommendation_test.cpp replay_test.cpp
  LIBRARIES sluice_pick nlohmann_json::nlohmann_json)
target_compile_definitions(pick_test PRIVATE SLUICE_TRACES_DIR="${SLUICE_TRACES_DIR}")
