# What sluice::httplib links, as sluice::cpp-httplib: the target httplib::httplib where there is
# one, else Debian's compiled library, whose definitions only pkg-config knows.
if(NOT TARGET httplib::httplib)
  find_package(httplib CONFIG QUIET)
endif()

set(cpp-httplib_TARGET "")
if(TARGET httplib::httplib)
  set(cpp-httplib_TARGET httplib::httplib)
else()
  # In a cross build pkg-config may answer for the host, and find_library does not.
  find_library(cpp-httplib_LIBRARY cpp-httplib)
  mark_as_advanced(cpp-httplib_LIBRARY)
  find_package(PkgConfig QUIET)
  if(cpp-httplib_LIBRARY AND PKG_CONFIG_FOUND)
    pkg_check_modules(sluice_cpp_httplib QUIET IMPORTED_TARGET cpp-httplib)
  endif()
  if(TARGET PkgConfig::sluice_cpp_httplib)
    set(cpp-httplib_TARGET PkgConfig::sluice_cpp_httplib)
  endif()
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(cpp-httplib REQUIRED_VARS cpp-httplib_TARGET)
if(cpp-httplib_FOUND AND NOT TARGET sluice::cpp-httplib)
  add_library(sluice::cpp-httplib INTERFACE IMPORTED)
  target_link_libraries(sluice::cpp-httplib INTERFACE ${cpp-httplib_TARGET})
endif()
