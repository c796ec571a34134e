if(CMAKE_CROSSCOMPILING OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

if(NOT TARGET date::date)
  find_package(date QUIET)
endif()
if(NOT TARGET date::date-tz)
  message(STATUS "sluice: skipping the calendar's tests, which need the date library's zones")
  return()
endif()

sluice_add_test(sluice-calendar-test
  SOURCES file_test.cpp http_test.cpp memory_test.cpp zones_test.cpp
  LIBRARIES date::date-tz sluice-test-process)
# It goes through a million periods.
set_source_files_properties(zones_test.cpp PROPERTIES COMPILE_OPTIONS -O2)

if(TARGET sluice-test-redis-server)
  target_sources(sluice-calendar-test PRIVATE redis_test.cpp)
  target_link_libraries(sluice-calendar-test PRIVATE sluice-test-redis-server)
  if(SLUICE_VALKEY_SERVER)
    add_test(NAME sluice-calendar-test-on-valkey
      COMMAND sluice-calendar-test --gtest_filter=CalendarInRedis.*)
    set_tests_properties(sluice-calendar-test-on-valkey PROPERTIES
      ENVIRONMENT "SLUICE_REDIS_SERVER=${SLUICE_VALKEY_SERVER}" TIMEOUT 300)
  endif()
endif()
