# Builds a fetched libcsv, whose own build uses Autotools.
project(libcsv LANGUAGES C)

add_library(libcsv STATIC "${libcsv_source}/libcsv.c")
add_library(libcsv::libcsv ALIAS libcsv)
target_include_directories(libcsv PUBLIC "${libcsv_source}")
