# The install tree. Every path in it is relative, so it can be moved.
include(CMakePackageConfigHelpers)

# Our tensorflow/c headers go under a folder of their own, where they cannot overwrite real ones.
set(include_dirs include/opyard/compat include)
install(TARGETS opyard opyard_static opyard_core EXPORT opyard
  LIBRARY DESTINATION lib
  ARCHIVE DESTINATION lib
  INCLUDES DESTINATION ${include_dirs})
# It may not have been built, so it is exported apart.
install(TARGETS opyard_graph EXPORT opyard-graph
  ARCHIVE DESTINATION lib OPTIONAL
  INCLUDES DESTINATION ${include_dirs})
install(DIRECTORY include/opyard DESTINATION include)
install(DIRECTORY include/tensorflow DESTINATION include/opyard/compat)
install(DIRECTORY ${OPYARD_COMPAT_DIR} DESTINATION lib/opyard)
install(FILES LICENSE targets/NOTICE DESTINATION share/doc/opyard)

foreach(name opyard opyard-graph)
  install(EXPORT ${name} NAMESPACE opyard:: FILE ${name}-targets.cmake DESTINATION lib/cmake/opyard)
endforeach()
write_basic_package_version_file(opyard-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/opyard-config.cmake ${PROJECT_BINARY_DIR}/opyard-config-version.cmake
  DESTINATION lib/cmake/opyard)

# `private` is ".private" if only a static link needs the dependencies.
function(opyard_install_pkg_config name library private private_libraries)
  list(JOIN private_libraries " " private_libraries)
  configure_file(cmake/opyard.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION lib/pkgconfig)
endfunction()

opyard_install_pkg_config(opyard opyard .private "${OPYARD_CPU_LIBRARIES}")
opyard_install_pkg_config(opyard-graph opyard_graph "" "")
opyard_install_pkg_config(opyard-core opyard_core "" "")
