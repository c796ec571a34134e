# Compiles the code that the manual shows, and follows its links. Neither depends on the build, so
# one build checks them.
if(CMAKE_CROSSCOMPILING OR NOT UNIX OR NOT CMAKE_BUILD_TYPE STREQUAL "Release")
  return()
endif()

separate_arguments(flags NATIVE_COMMAND "${CMAKE_CXX_FLAGS}")

# compile_pages(TEST PAGES page... [USING target...] [WITHOUT word])
function(compile_pages test)
  cmake_parse_arguments(PARSE_ARGV 1 unit "" "WITHOUT" "PAGES;USING")
  set(options "-std=c++${CMAKE_CXX_STANDARD}" -Iinclude)
  foreach(target IN LISTS unit_USING)
    if(NOT TARGET ${target})
      message(STATUS "sluice: skipping ${test}, which needs ${target}")
      return()
    endif()
    set(folders "$<TARGET_PROPERTY:${target},INTERFACE_INCLUDE_DIRECTORIES>")
    list(APPEND options "$<$<BOOL:${folders}>:-I$<JOIN:${folders},$<SEMICOLON>-I>>")
  endforeach()
  add_test(NAME ${test}
    COMMAND env "WITHOUT=${unit_WITHOUT}"
      tests/docs/compile ${unit_PAGES} -- "${CMAKE_CXX_COMPILER}" ${flags} ${options}
    WORKING_DIRECTORY "${sluice_SOURCE_DIR}" COMMAND_EXPAND_LISTS)
endfunction()

file(GLOB pages CONFIGURE_DEPENDS RELATIVE "${sluice_SOURCE_DIR}"
  "${sluice_SOURCE_DIR}/README.md" "${sluice_SOURCE_DIR}/CHANGELOG.md" "${sluice_SOURCE_DIR}/docs/*.md")
set(integration_pages README.md docs/http.md docs/on-call.md docs/policy.md docs/redis.md
  docs/upstream.md docs/waiting.md)
set(core_pages ${pages})
list(REMOVE_ITEM core_pages ${integration_pages})
list(REMOVE_ITEM core_pages docs/recipes.md) # recipes_test.cpp runs it.
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  list(REMOVE_ITEM core_pages docs/mapped.md)
endif()

compile_pages(docs_core_code PAGES ${core_pages})
if(TARGET sluice::grpc)
  set(grpc sluice::grpc)
else()
  set(grpc WITHOUT grpc)
endif()
compile_pages(docs_integration_code PAGES ${integration_pages}
  USING sluice::asio sluice::beast sluice::httplib sluice::redis sluice::toml ${grpc})
add_test(NAME docs_links COMMAND awk -f tests/docs/links.awk ${pages}
  WORKING_DIRECTORY "${sluice_SOURCE_DIR}")

compile_pages(docs_broken_code_is_found PAGES tests/docs/broken.md)
add_test(NAME docs_broken_links_are_found COMMAND awk -f tests/docs/links.awk tests/docs/broken.md
  WORKING_DIRECTORY "${sluice_SOURCE_DIR}")
set_tests_properties(docs_broken_code_is_found PROPERTIES
  PASS_REGULAR_EXPRESSION "broken.md:8:[0-9]+: error: [^\n]*no_such_call")
set_tests_properties(docs_broken_links_are_found PROPERTIES
  PASS_REGULAR_EXPRESSION "2 of 3 links are broken")
