sluice_add_test(pick_test
  SOURCES answers_test.cpp html_test.cpp
    input_test.cpp policy_test.cpp program_test.cpp recommendation_test.cpp replay_test.cpp
    routes_test.cpp
  LIBRARIES sluice_pick nlohmann_json::nlohmann_json ZLIB::ZLIB)
target_compile_definitions(pick_test PRIVATE SLUICE_TRACES_DIR="${SLUICE_TRACES_DIR}"
  SLUICE_EXAMPLE_POLICY="${sluice_SOURCE_DIR}/examples/policy.toml")

# The page is the same in every build, so those under a sanitizer start no browser.
if(UNIX AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  find_program(SLUICE_CHROMIUM NAMES chromium chromium-browser)
  sluice_add_test(pick_browser_test
    SOURCES html_browser_test.cpp ../support/process.cpp
    LIBRARIES sluice_pick nlohmann_json::nlohmann_json)
  target_compile_definitions(pick_browser_test PRIVATE SLUICE_CHROMIUM="${SLUICE_CHROMIUM}"
    SLUICE_INSPECTOR="${CMAKE_CURRENT_SOURCE_DIR}/html_inspector.html")
  if(NOT SLUICE_CHROMIUM)
    set_tests_properties(pick_browser_test PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED")
  endif()
endif()

# Compiled here so that it stays sound. docs/picker-input.md says how to link and run it.
add_library(pick_input_fuzz OBJECT input_fuzz.cpp)
target_link_libraries(pick_input_fuzz PRIVATE sluice_pick)
sluice_strict_warnings(pick_input_fuzz)
