# It replaces operator new, so its tests stay on one thread.
sluice_add_test(sluice-operations-test
  SOURCES
    all_of_test.cpp
    changes_test.cpp
    keyed_permit_test.cpp
    many_permits_test.cpp
    permit_test.cpp
    property_test.cpp
    throwing_test.cpp
    try_acquire_all_test.cpp
    ../support/watched_heap.cpp
  LIBRARIES sluice-keyed-support
  LABELS quick)

sluice_add_test(sluice-operations-threads-test
  SOURCES threads_test.cpp
  LIBRARIES sluice-keyed-support
  LABELS threads)
