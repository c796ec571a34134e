# Each folder includes only those above it, and the files beside this one put them together.
#
#   text/     numbers, quoting and columns for a terminal, and wildcards
#   traffic/  the calls to replay, and the built-in patterns
#   input/    reading logs
#   compare/  replaying one rule through every algorithm, and measuring each
#   advice/   which limits and which algorithm to use
#   policy/   drafting a policy, and replaying one
#   report/   the table, the JSON and the page
add_subdirectory(input)

add_library(sluice_pick STATIC
  advice/declaration.cpp
  advice/recommendation.cpp
  advice/routes.cpp
  advice/suggested_limits.cpp
  compare/comparison.cpp
  compare/enough_buckets.cpp
  compare/figures.cpp
  compare/live_keys.cpp
  compare/offered_load.cpp
  compare/replay.cpp
  compare/speed.cpp
  compare/table_costs.cpp
  compare/waits.cpp
  options.cpp
  policy/draft.cpp
  policy/policy_replay.cpp
  policy/policy_report.cpp
  policy/run_policy.cpp
  report/html/axis.cpp
  report/html/charts.cpp
  report/html/markup.cpp
  report/html/page.cpp
  report/html/plot.cpp
  report/html/series.cpp
  report/json_output.cpp
  report/output_file.cpp
  report/report.cpp
  report/table_output.cpp
  run.cpp
  text/page_layout.cpp
  traffic/built_in_traffic.cpp
  traffic/calls_by_key.cpp)
target_include_directories(sluice_pick PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}/..")
target_link_libraries(sluice_pick
  PUBLIC sluice::sluice sluice_pick_input
  PRIVATE CLI11::CLI11 date::date fmt::fmt nlohmann_json::nlohmann_json sluice::toml)
sluice_strict_warnings(sluice_pick)
sluice_combine_sources(sluice_pick)
if(CMAKE_BUILD_TYPE STREQUAL "Release")
  # In a large unit the compiler inlines less, and these loops are timed.
  set_source_files_properties(compare/speed.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  # At full optimization a policy, and a table for each algorithm, take longer to compile than all
  # the rest. At this level GCC takes the inactive members of a variant for uninitialized.
  set_source_files_properties(compare/table_costs.cpp policy/run_policy.cpp PROPERTIES
    COMPILE_OPTIONS "$<$<NOT:$<CXX_COMPILER_ID:MSVC>>:-O1>;$<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>")
  # Optimizing the parser of options and the writer of JSON takes long and gains nothing.
  set_source_files_properties(options.cpp report/json_output.cpp PROPERTIES
    COMPILE_OPTIONS "$<$<NOT:$<CXX_COMPILER_ID:MSVC>>:-O0>")
endif()

add_executable(sluice-pick main.cpp)
target_link_libraries(sluice-pick PRIVATE sluice_pick)
sluice_strict_warnings(sluice-pick)
if(SLUICE_INSTALL)
  # Optional, so that the library still installs from a tree in which the picker was not built.
  install(TARGETS sluice-pick RUNTIME OPTIONAL)
endif()
