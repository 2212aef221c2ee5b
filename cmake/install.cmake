include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_DATADIR}/cmake/nearmost)
write_basic_package_version_file(nearmostConfigVersion.cmake
  COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)

install(DIRECTORY cpp/include/nearmost TYPE INCLUDE)
install(TARGETS nearmost EXPORT nearmostTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT nearmostTargets NAMESPACE nearmost:: DESTINATION ${package_dir})
install(FILES
  cmake/nearmostConfig.cmake
  cmake/nearmostDependencies.cmake
  ${PROJECT_BINARY_DIR}/nearmostConfigVersion.cmake
  DESTINATION ${package_dir})
