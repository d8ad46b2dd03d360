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

# It runs on whichever driver OPYARD_GPU names, so scripts/gpu-check takes it to a real GPU too.
add_library(gpu_plans_objects OBJECT plans/caller.c plans/cuda.c plans/main.c plans/opencl.c)
target_link_libraries(gpu_plans_objects PUBLIC opyard_for_tests)
target_include_directories(gpu_plans_objects SYSTEM PRIVATE ${OPYARD_CUDA_INCLUDE_DIRS})
add_executable(gpu_plans)
target_link_libraries(gpu_plans PRIVATE gpu_plans_objects)
if(has_pocl)
  add_test(NAME devices.gpu.plans COMMAND gpu_plans)
  set_tests_properties(devices.gpu.plans PROPERTIES LABELS unit TIMEOUT 300 ENVIRONMENT
    "OPYARD_GPU=opencl;POCL_DEVICES=pthread pthread;POCL_MEMORY_LIMIT=1;${unit_environment}")
endif()

if(OPYARD_HAS_CUDA AND has_pocl)
  add_subdirectory(cuda_double)
endif()
