# Each example is also a test, which passes when the program exits with 0.
foreach(example IN ITEMS first_limiter per_address testing_with_manual_clock)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE sluice::sluice)
  sluice_strict_warnings(${example})
  add_test(NAME example_${example} COMMAND ${example})
endforeach()
