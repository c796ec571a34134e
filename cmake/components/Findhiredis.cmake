# What sluice::redis links, as sluice::hiredis: hiredis, whose 0.14 has no CMake files, and
# OpenSSL where it is found, unless SLUICE_REDIS_TLS is OFF.
find_path(hiredis_INCLUDE_DIR hiredis/hiredis.h)
find_library(hiredis_LIBRARY hiredis)
mark_as_advanced(hiredis_INCLUDE_DIR hiredis_LIBRARY)

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(hiredis REQUIRED_VARS hiredis_LIBRARY hiredis_INCLUDE_DIR)
if(NOT hiredis_FOUND OR TARGET sluice::hiredis)
  return()
endif()

add_library(sluice::hiredis UNKNOWN IMPORTED)
set_target_properties(sluice::hiredis PROPERTIES
  IMPORTED_LOCATION "${hiredis_LIBRARY}"
  INTERFACE_INCLUDE_DIRECTORIES "${hiredis_INCLUDE_DIR}")

if(SLUICE_REDIS_TLS)
  find_package(OpenSSL 1.1.1 REQUIRED)
elseif(NOT DEFINED SLUICE_REDIS_TLS)
  find_package(OpenSSL 1.1.1 QUIET)
else()
  return()
endif()
if(TARGET OpenSSL::SSL)
  target_link_libraries(sluice::hiredis INTERFACE OpenSSL::SSL)
  target_compile_definitions(sluice::hiredis INTERFACE SLUICE_REDIS_TLS)
endif()
