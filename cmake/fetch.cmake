# Pinned sources for machines without the packages. A new package needs a line here and its
# Debian name in scripts/common.sh.

#   package                  the target that it gives     GitHub repository tag
set(sluice_pin_GTest         GTest::gmock_main            google/googletest v1.15.2)
set(sluice_pin_benchmark     benchmark::benchmark         google/benchmark  v1.7.1)
set(sluice_pin_CLI11         CLI11::CLI11                 CLIUtils/CLI11    v2.4.2)
set(sluice_pin_date          date::date                   HowardHinnant/date v3.0.3)
set(sluice_pin_fmt           fmt::fmt                     fmtlib/fmt        11.2.0)
set(sluice_pin_libcsv        libcsv::libcsv               rgamble/libcsv    b1d5212831842ee5869d99bc208a21837e4037d5)
set(sluice_pin_nlohmann_json nlohmann_json::nlohmann_json nlohmann/json     v3.11.3)

function(sluice_fetch name)
endfunction()
