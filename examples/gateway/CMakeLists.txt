add_executable(gateway main.cpp policy_server.cpp settings.cpp)
target_link_libraries(gateway PRIVATE sluice::httplib sluice::redis sluice::toml CLI11::CLI11)
sluice_strict_warnings(gateway)
# Optimizing the parser of flags takes long and gains nothing.
set_source_files_properties(settings.cpp PROPERTIES COMPILE_OPTIONS -O0)
