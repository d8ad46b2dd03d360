# Tests of the project's shape: layers, headers, exported symbols and the install tree.
if(OPYARD_SANITIZE)
  return() # an instrumented library is not what users link
endif()

enable_language(CXX)
find_package(Python3 REQUIRED COMPONENTS Interpreter)
find_package(PkgConfig REQUIRED)

if(TARGET llvm_compare)
  set(llvm_flags "-I${LLVM_C_INCLUDE_DIR} ${LLVM_C_LIBRARY}")
endif()

set(names layering headers exports arguments manual install packages)
option(OPYARD_SLOW_TESTS "Add the test that builds the library again, as a part of another project" OFF)
if(OPYARD_SLOW_TESTS)
  list(APPEND names fetch_content)
endif()
find_program(ABIDIFF abidiff)
if(ABIDIFF AND CMAKE_C_COMPILER_ID STREQUAL GNU)
  list(APPEND names abi)
endif()

foreach(name IN LISTS names)
  add_test(NAME project_${name}
           COMMAND "${CMAKE_COMMAND}" -E env
                   "CC=${CMAKE_C_COMPILER}" "CXX=${CMAKE_CXX_COMPILER}" "CMAKE=${CMAKE_COMMAND}"
                   "CMAKE_GENERATOR=${CMAKE_GENERATOR}" "PKG_CONFIG=${PKG_CONFIG_EXECUTABLE}"
                   "CPACK=${CMAKE_CPACK_COMMAND}" "LLVM_FLAGS=${llvm_flags}"
                   "PROTOC=${PROTOC}" "PROTOC_GEN_C=${PROTOC_GEN_C}"
                   "OPYARD=$<$<TARGET_EXISTS:opyard_cli>:${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/opyard>"
                   "CC_ID=${CMAKE_C_COMPILER_ID}" "BUILD_DIR=${CMAKE_BINARY_DIR}"
                   "SHARED_LIBRARY=$<TARGET_FILE:opyard>"
                   "STATIC_LIBRARY=$<TARGET_FILE:opyard_static>"
                   "GRAPH_LIBRARY=$<TARGET_FILE:opyard_graph>"
                   "CORE_LIBRARY=$<TARGET_FILE:opyard_core>"
                   "${Python3_EXECUTABLE}" -B "${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py")
  set_tests_properties(project_${name} PROPERTIES LABELS project)
endforeach()

if(TARGET opyard_cli)
  add_test(NAME project_ops_table
           COMMAND "${Python3_EXECUTABLE}" -B "${PROJECT_SOURCE_DIR}/scripts/ops-table" --check
                   --build-dir "${CMAKE_BINARY_DIR}")
  set_tests_properties(project_ops_table PROPERTIES LABELS project)
endif()
