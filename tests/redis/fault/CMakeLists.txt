# It runs once: the label keeps it from the sanitizers, and the name from the run on Valkey.
sluice_add_test(sluice-fault-test
  SOURCES fault_test.cpp fleet.cpp
  LIBRARIES sluice-test-redis-server
  LABELS exhaustive)
sluice_start_first(sluice-fault-test)
