# Pinned sources for machines that lack a package. Nothing is downloaded until sluice_fetch asks.
include(FetchContent)

# sluice_pin(NAME TARGET download-option...), where TARGET exists once the package is there.
macro(sluice_pin name target)
  set(sluice_target_of_${name} ${target})
  # A SOURCE_SUBDIR that does not exist leaves add_subdirectory to sluice_fetch.
  FetchContent_Declare(${name} ${ARGN} SOURCE_SUBDIR none)
endmacro()

sluice_pin(GTest GTest::gmock_main
  URL https://github.com/google/googletest/archive/refs/tags/v1.15.2.tar.gz
  URL_HASH SHA256=7b42b4d6ed48810c5362c265a17faebe90dc2373c885e5216439d37927f02926)
sluice_pin(benchmark benchmark::benchmark
  URL https://github.com/google/benchmark/archive/refs/tags/v1.7.1.tar.gz
  URL_HASH SHA256=6430e4092653380d9dc4ccb45a1e2dc9259d581f4866dc0759713126056bc1d7)
sluice_pin(CLI11 CLI11::CLI11
  URL https://github.com/CLIUtils/CLI11/archive/refs/tags/v2.4.2.tar.gz
  URL_HASH SHA256=f2d893a65c3b1324c50d4e682c0cdc021dd0477ae2c048544f39eed6654b699a)
sluice_pin(date date::date
  URL https://github.com/HowardHinnant/date/archive/refs/tags/v3.0.1.tar.gz
  URL_HASH SHA256=7a390f200f0ccd207e8cff6757e04817c1a0aec3e327b006b7eb451c57ee3538)
sluice_pin(fmt fmt::fmt
  URL https://github.com/fmtlib/fmt/archive/refs/tags/11.2.0.tar.gz
  URL_HASH SHA256=bc23066d87ab3168f27cef3e97d545fa63314f5c79df5ea444d41d56f962c6af)
sluice_pin(libcsv libcsv::libcsv
  GIT_REPOSITORY https://github.com/rgamble/libcsv.git
  GIT_TAG b1d5212831842ee5869d99bc208a21837e4037d5)
sluice_pin(nlohmann_json nlohmann_json::nlohmann_json
  URL https://github.com/nlohmann/json/releases/download/v3.11.3/json.tar.xz
  URL_HASH SHA256=d6c65aca6b1ed68e7a182f4757257b107ae403032760ed6ef121c9d55e81757d)
sluice_pin(tomlplusplus tomlplusplus::tomlplusplus
  URL https://github.com/marzer/tomlplusplus/archive/refs/tags/v3.4.0.tar.gz
  URL_HASH SHA256=8517f65938a4faae9ccf8ebb36631a38c1cadfb5efa85d9a72e15b9e97d25155)
sluice_pin(ZLIB ZLIB::ZLIB
  URL https://github.com/madler/zlib/releases/download/v1.3.1/zlib-1.3.1.tar.gz
  URL_HASH SHA256=9a93b2b7dfdac77ceba5a558a580e74667dd6fede4585b91eefb60f03b72df23)

# Keeps our warnings and clang-tidy out of the headers of the targets under `directory`.
function(sluice_mark_as_system directory)
  get_directory_property(targets DIRECTORY "${directory}" BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    set_property(TARGET ${target} APPEND PROPERTY INTERFACE_SYSTEM_INCLUDE_DIRECTORIES
                 "$<TARGET_PROPERTY:${target},INTERFACE_INCLUDE_DIRECTORIES>")
  endforeach()
  get_directory_property(children DIRECTORY "${directory}" SUBDIRECTORIES)
  foreach(child IN LISTS children)
    sluice_mark_as_system("${child}")
  endforeach()
endfunction()

# Downloads the package and adds its targets. They are built on demand and never installed.
function(sluice_fetch name)
  message(STATUS "sluice: ${name} is not installed, so fetching its pinned version")
  FetchContent_MakeAvailable(${name})
  FetchContent_GetProperties(${name} SOURCE_DIR source BINARY_DIR binary)

  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW) # Lets these variables override a package's options.
  set(BENCHMARK_ENABLE_TESTING OFF)
  set(BENCHMARK_ENABLE_WERROR OFF)
  set(BUILD_TZ_LIB ON)
  set(USE_SYSTEM_TZ_DB ON)
  set(ZLIB_BUILD_EXAMPLES OFF)
  set(gtest_force_shared_crt ON)
  if(name STREQUAL "libcsv")
    set(libcsv_source "${source}")
    set(source "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/libcsv")
  endif()
  add_subdirectory("${source}" "${binary}" EXCLUDE_FROM_ALL)
  sluice_mark_as_system("${source}")
  if(name STREQUAL "ZLIB") # Its own build lacks the name that FindZLIB gives.
    add_library(ZLIB::ZLIB ALIAS zlibstatic)
  endif()
  if(name STREQUAL "GTest" AND NOT MSVC) # Optimizing it takes longer than the tests spend in it.
    foreach(target IN ITEMS gtest gmock gmock_main)
      target_compile_options(${target} PRIVATE -O0)
    endforeach()
  endif()
endfunction()
