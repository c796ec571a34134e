add_subdirectory(input)

add_library(sluice_pick STATIC
  built_in_traffic.cpp
  calls_by_key.cpp
  comparison.cpp
  declaration.cpp
  demand.cpp
  figures.cpp
  html/axis.cpp
  html/charts.cpp
  html/markup.cpp
  html/page.cpp
  html/plot.cpp
  html/series.cpp
  json_output.cpp
  keyed_replay.cpp
  layout.cpp
  live_keys.cpp
  options.cpp
  output_file.cpp
  policy/draft.cpp
  policy/engine.cpp
  policy/policy_replay.cpp
  policy/policy_report.cpp
  recommendation.cpp
  replay.cpp
  report.cpp
  ring_buckets.cpp
  routes.cpp
  run.cpp
  speed.cpp
  suggestion.cpp
  table_output.cpp
  waits.cpp)
target_include_directories(sluice_pick PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}/..")
target_link_libraries(sluice_pick
  PUBLIC sluice::sluice sluice_pick_input
  PRIVATE CLI11::CLI11 date::date fmt::fmt nlohmann_json::nlohmann_json sluice::toml)
sluice_strict_warnings(sluice_pick)
sluice_combine_sources(sluice_pick)
if(CMAKE_BUILD_TYPE STREQUAL "Release")
  # In a large unit the compiler inlines less, and these loops are timed.
  set_source_files_properties(speed.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  # At full optimization the policy's engine takes as long to compile as all the rest. At this
  # level GCC takes the inactive members of a variant for uninitialized.
  set_source_files_properties(policy/engine.cpp PROPERTIES
    COMPILE_OPTIONS "$<$<NOT:$<CXX_COMPILER_ID:MSVC>>:-O1>;$<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>")
  # Optimizing the parser of options and the writer of JSON takes long and gains nothing.
  set_source_files_properties(json_output.cpp options.cpp PROPERTIES
    COMPILE_OPTIONS "$<$<NOT:$<CXX_COMPILER_ID:MSVC>>:-O0>")
endif()

add_executable(sluice-pick main.cpp)
target_link_libraries(sluice-pick PRIVATE sluice_pick)
sluice_strict_warnings(sluice-pick)
if(SLUICE_INSTALL)
  # Optional, so that the library still installs from a tree in which the picker was not built.
  install(TARGETS sluice-pick RUNTIME OPTIONAL)
endif()
