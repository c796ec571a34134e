# The package holds no compiled code, so its files go under share/. They name no absolute path,
# so an installed tree can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

if(CMAKE_VERSION VERSION_GREATER_EQUAL 3.23)
  set(sluice_file_sets FILE_SET HEADERS)
else()
  install(DIRECTORY include/ TYPE INCLUDE)
endif()
install(TARGETS sluice EXPORT sluice-targets ${sluice_file_sets}
        INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")

set(sluice_package_dir "${CMAKE_INSTALL_DATADIR}/cmake/sluice")
install(EXPORT sluice-targets NAMESPACE sluice:: DESTINATION "${sluice_package_dir}")

if(PROJECT_VERSION_MAJOR EQUAL 0)
  set(sluice_compatibility SameMinorVersion)
else()
  set(sluice_compatibility SameMajorVersion)
endif()
write_basic_package_version_file(sluice-config-version.cmake
                                 COMPATIBILITY ${sluice_compatibility} ARCH_INDEPENDENT)
install(FILES cmake/sluice-config.cmake "${PROJECT_BINARY_DIR}/sluice-config-version.cmake"
        DESTINATION "${sluice_package_dir}")
install(DIRECTORY cmake/components DESTINATION "${sluice_package_dir}")

file(RELATIVE_PATH sluice_pkgconfig_to_include
     "${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/sluice.pc.in sluice.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/sluice.pc" DESTINATION "${CMAKE_INSTALL_DATADIR}/pkgconfig")

install(FILES LICENSE TYPE DOC)
