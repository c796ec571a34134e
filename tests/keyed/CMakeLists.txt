# The KeyedLimiter types that most tests share are instantiated here, once.
add_library(sluice-keyed-support STATIC EXCLUDE_FROM_ALL
  ../support/keyed_handle.cpp ../support/table_model.cpp)
target_link_libraries(sluice-keyed-support PUBLIC sluice-test-support)
sluice_strict_warnings(sluice-keyed-support)
sluice_optimize_lightly(sluice-keyed-support)

# It replaces operator new, so its tests stay on one thread.
sluice_add_test(sluice-keys-test
  SOURCES
    allocation_test.cpp
    clock_step_test.cpp
    defaults_test.cpp
    eviction_test.cpp
    full_table_test.cpp
    keep_idle_test.cpp
    key_types_test.cpp
    mixed_walk_test.cpp
    own_rule_test.cpp
    property_test.cpp
    spread_test.cpp
    stalled_call_test.cpp
    ../support/watched_heap.cpp
  LIBRARIES sluice-keyed-support
  LABELS quick)

# Ten million keys take seconds only in optimized code that is not emulated.
target_compile_definitions(sluice-keys-test PRIVATE
  SLUICE_FLOOD_KEYS=$<IF:$<AND:$<CONFIG:Release>,$<NOT:$<BOOL:${CMAKE_CROSSCOMPILING}>>>,10000000,50000>)

sluice_add_test(sluice-keys-threads-test
  SOURCES threads_test.cpp
  LIBRARIES sluice-keyed-support
  LABELS threads)
