# Compiles the file CASE with its mistake, by the command COMPILE. Fails unless the first error,
# with its notes, holds the words that the file expects, and all that the compiler says fits a screen.
# For a beginner's slip the file expects advice instead. That must be in the first dozen lines of the
# output as a user gets it, with its quoted lines of source.

set(most_lines 30)
set(lines_for_advice 12)

file(READ "${CASE}" text)
string(REGEX MATCH "^[^\n]*" first_line "${text}")
if(NOT first_line MATCHES "^// Expected (error|advice): (.+)$")
  message(FATAL_ERROR "${CASE} must begin with `// Expected error: WORDS`, or `advice`")
endif()
set(kind "${CMAKE_MATCH_1}")
set(words "${CMAKE_MATCH_2}")
if(kind STREQUAL "advice")
  list(FILTER COMPILE EXCLUDE REGEX "^-fno-.*caret")
endif()

execute_process(COMMAND ${COMPILE} -fsyntax-only -DMISTAKE "${CASE}"
  RESULT_VARIABLE status ERROR_VARIABLE output)
message("${output}")
if(status EQUAL 0)
  message(FATAL_ERROR "The mistake compiled.")
endif()

if(kind STREQUAL "advice")
  string(REPEAT "[^\n]*\n?" ${lines_for_advice} first_lines)
  string(REGEX MATCH "^${first_lines}" top "${output}")
  string(FIND "${top}" "${words}" place)
  if(place EQUAL -1)
    message(FATAL_ERROR "The first ${lines_for_advice} lines do not say: ${words}")
  endif()
  return()
endif()

string(FIND "${output}" "error: " start)
if(start EQUAL -1)
  message(FATAL_ERROR "The compiler failed without an error: ${status}")
endif()
math(EXPR start "${start} + 1")
string(SUBSTRING "${output}" ${start} -1 rest)
string(FIND "${rest}" "error: " length)
# GCC gives the cause of this one as an error of its own.
if(rest MATCHES "^rror: 'constinit' variable")
  set(length -1)
endif()
string(SUBSTRING "${rest}" 0 ${length} first_error)

string(FIND "${first_error}" "${words}" place)
if(place EQUAL -1)
  message(FATAL_ERROR "The first error does not say: ${words}")
endif()

string(REGEX REPLACE "[^\n]" "" line_ends "${output}")
string(LENGTH "${line_ends}" lines)
if(lines GREATER most_lines)
  message(FATAL_ERROR "The compiler said ${lines} lines, which is more than ${most_lines}.")
endif()
