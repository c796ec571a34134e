# Compiles each of the HEADERS as C++17, by the command COMPILE. Fails unless the first error names
# the standard and its flag, and the compiler then stops, all within a dozen lines.

foreach(header IN LISTS HEADERS)
  file(WRITE old_standard.cpp "#include <${header}>\nsluice::Rate unknown_without_the_header;\n")
  execute_process(COMMAND ${COMPILE} -std=c++17 -fsyntax-only old_standard.cpp ERROR_VARIABLE output)
  string(REGEX MATCH "error: [^\n]*" first_error "${output}")
  string(REGEX REPLACE "[^\n]" "" line_ends "${output}")
  string(LENGTH "${line_ends}" lines)
  if(NOT first_error MATCHES "needs C[+][+]20.*-std=c[+][+]20" OR lines GREATER 12
     OR output MATCHES "old_standard.cpp:2")
    message(FATAL_ERROR "<${header}> gives ${lines} lines, and first this ${first_error}")
  endif()
endforeach()
