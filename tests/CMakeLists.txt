# Each FOLDER/NAME_test.c is one cmocka program, the test FOLDER.NAME. It is linked with the
# library's objects, so it can reach internal functions too.
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
if(CMOCKA_VERSION VERSION_GREATER_EQUAL 2) # it deprecates macros whose successors version 1 lacks
  target_compile_options(PkgConfig::CMOCKA INTERFACE -Wno-deprecated-declarations)
endif()

# A test spends its time in the library, so optimizing its own code would cost more than it saves.
add_compile_options($<$<CONFIG:Release>:-O1>)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(opyard_for_tests STATIC ${support_sources} $<TARGET_OBJECTS:opyard_core_objects>
  $<TARGET_OBJECTS:opyard_graph_objects> $<TARGET_OBJECTS:opyard_standard_objects>)
target_link_libraries(opyard_for_tests PUBLIC opyard_standard_objects PkgConfig::CMOCKA)
if(TARGET opyard_re2) # a program that is not linked with libopyard.so leaves it to the loader
  add_dependencies(opyard_for_tests opyard_re2)
  target_link_options(opyard_for_tests INTERFACE
    LINKER:--disable-new-dtags,-rpath,${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
endif()
string(REPLACE "," "_" sanitizers "${OPYARD_SANITIZE}") # a comma would split the expression
set_property(SOURCE support/process.c
  PROPERTY COMPILE_DEFINITIONS TEST_HAS_SANITIZER=$<BOOL:${sanitizers}>)

# PoCL stands in for GPUs.
find_package(OpenCL QUIET)
find_file(OPYARD_POCL_ICD pocl.icd PATHS ENV OCL_ICD_VENDORS /etc/OpenCL/vendors NO_DEFAULT_PATH)
if(OPYARD_HAS_OPENCL AND OpenCL_FOUND AND OPYARD_POCL_ICD)
  set(has_pocl TRUE)
else()
  set(has_pocl FALSE)
  message(STATUS "Building without the GPU tests, which need OpenCL and pocl-opencl-icd")
endif()
set_property(SOURCE support/gpu.c PROPERTY COMPILE_DEFINITIONS TEST_HAS_POCL=$<BOOL:${has_pocl}>)

set(OPYARD_POCL_CACHE ${PROJECT_BINARY_DIR}/pocl CACHE PATH
  "Where PoCL keeps the kernels that it compiles for the tests; builds can share it")
set(support ${CMAKE_CURRENT_SOURCE_DIR}/support)
set(pocl_environment POCL_CACHE_DIR=${OPYARD_POCL_CACHE}
  LSAN_OPTIONS=suppressions=${support}/pocl_leaks.txt)

# GCC 12's leak check can crash on the thread-local data of a library that was opened late, unless
# it is told not to track that.
set(asan_options ASAN_OPTIONS=intercept_tls_get_addr=0)
set(example_environment ${pocl_environment} ${asan_options})
# Tests ask for absurd sizes on purpose, and expect an error instead of a sanitizer's abort.
set(test_environment ${pocl_environment}
  ${asan_options}:allocator_may_return_null=1 TSAN_OPTIONS=allocator_may_return_null=1)
# A real GPU would otherwise take the ops that tests expect on the CPU.
set(unit_environment ${test_environment} CUDA_VISIBLE_DEVICES=-1)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.c)
if(NOT TARGET PkgConfig::JANSSON) # which the command's folder looks for
  list(REMOVE_ITEM test_sources runtime/trace_test.c)
endif()
foreach(source ${test_sources})
  string(REGEX REPLACE "_test\\.c$" "" name ${source})
  string(REPLACE "/" "." name ${name})
  string(REPLACE "." "_" target test_${name})
  add_executable(${target} ${source})
  target_link_libraries(${target} PRIVATE opyard_for_tests)
  add_test(NAME ${name} COMMAND ${target})
  set_tests_properties(${name} PROPERTIES LABELS unit TIMEOUT 300 ENVIRONMENT "${unit_environment}")
endforeach()

# A folder whose tests need more than that has a CMakeLists.txt of its own.
file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(folder ${folders})
  get_filename_component(folder ${folder} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
