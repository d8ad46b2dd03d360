# Defines opyard::opyard (shared), opyard::static, opyard::graph and opyard::core.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(PkgConfig)
# Only the static libraries need it, and linking one of them says so if it is missing.
pkg_check_modules(OPYARD_PROTOBUF_C QUIET IMPORTED_TARGET libprotobuf-c)
include(${CMAKE_CURRENT_LIST_DIR}/opyard-targets.cmake)
# A project that contains opyard installs this one only if it has built it.
if(EXISTS ${CMAKE_CURRENT_LIST_DIR}/../../libopyard_graph.a)
  include(${CMAKE_CURRENT_LIST_DIR}/opyard-graph-targets.cmake)
endif()
