# What sluice::toml links, as sluice::toml-libraries: toml++, and the date library's time zones
# where the standard library has none.
include(CheckCXXSourceCompiles)

if(NOT TARGET tomlplusplus::tomlplusplus)
  find_package(tomlplusplus 3.3 CONFIG QUIET)
endif()
set(sluice_toml_libraries tomlplusplus::tomlplusplus)

# include/sluice/policy/detail/toml/rate_keys.hpp has the same condition. This is read in a function, so
# the settings end with it.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_REQUIRED_QUIET ON)
check_cxx_source_compiles("
  #include <version>
  #if __cpp_lib_chrono >= 201907L || (_GLIBCXX_RELEASE >= 13 && _GLIBCXX_USE_CXX11_ABI)
  int main() {}
  #endif" SLUICE_HAS_STANDARD_ZONES)
if(NOT SLUICE_HAS_STANDARD_ZONES)
  if(NOT TARGET date::date)
    find_package(date CONFIG QUIET)
  endif()
  list(APPEND sluice_toml_libraries date::date-tz)
endif()

set(sluice-toml_FOUND FALSE)
foreach(library IN LISTS sluice_toml_libraries)
  if(NOT TARGET ${library})
    return()
  endif()
endforeach()
set(sluice-toml_FOUND TRUE)
add_library(sluice::toml-libraries INTERFACE IMPORTED)
target_link_libraries(sluice::toml-libraries INTERFACE ${sluice_toml_libraries})
