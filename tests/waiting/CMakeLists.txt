sluice_add_test(sluice-waiting-test UNOPTIMIZED
  SOURCES handles_test.cpp throttle_test.cpp
  LABELS quick threads)
