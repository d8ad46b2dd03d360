if(TARGET demo AND has_pocl)
  add_test(NAME devices.gpu.demo COMMAND demo)
  set_tests_properties(devices.gpu.demo PROPERTIES LABELS unit TIMEOUT 300 ENVIRONMENT
    "OPYARD_GPU=opencl;${pocl_environment}")
endif()

if(has_pocl)
  # It has the real library's name, in a folder of its own that nothing installs.
  add_library(clblast_double SHARED clblast_double.c)
  target_include_directories(clblast_double PRIVATE ${PROJECT_SOURCE_DIR})
  set_target_properties(clblast_double PROPERTIES OUTPUT_NAME clblast SOVERSION 1
    C_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/clblast-test-double)
  add_executable(opencl_faults opencl_faults.c)
  target_link_libraries(opencl_faults PRIVATE opyard_for_tests clblast_double)
  add_test(NAME devices.gpu.opencl_faults COMMAND opencl_faults)
  set_tests_properties(devices.gpu.opencl_faults PROPERTIES LABELS unit TIMEOUT 300
    ENVIRONMENT "${unit_environment}")
endif()

if(OPYARD_HAS_CUDA AND has_pocl)
  add_subdirectory(cuda_double)
endif()
