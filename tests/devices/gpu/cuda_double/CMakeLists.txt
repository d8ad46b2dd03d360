# The test double: see double.h. Its files have the real libraries' names, in a folder of their
# own that nothing installs. A program gets them by linking cublas_double, or by LD_LIBRARY_PATH.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/cuda-test-double)

# Without nvcc's work, each program's image is only the start of a fatbin, and the label.
set(declarations)
set(sources)
set(images)
foreach(program ${OPYARD_GPU_PROGRAMS})
  string(REGEX MATCH "(.*)\\.(.*)" parts ${program})
  string(APPEND declarations "extern const gpu_source gpu_source_${CMAKE_MATCH_1};\n")
  string(APPEND sources "&gpu_source_${CMAKE_MATCH_1},\n")
  string(APPEND images "{\"${CMAKE_MATCH_1}\", \"${CMAKE_MATCH_2}\", LABEL(\"${program}\")},\n")
endforeach()
file(CONFIGURE OUTPUT sources.c @ONLY CONTENT [[
#include "devices/gpu/driver.h"
@declarations@
const gpu_source *const double_sources[] = {@sources@NULL};
]])
file(CONFIGURE OUTPUT images.c @ONLY CONTENT [[
#include "devices/gpu/cuda/images.h"
typedef struct label { _Alignas(8) char text[128]; } label;
#define LABEL(program) (const char *)&(const label){"\x50\xed\x55\xba" "opyard:" program}
const cuda_image cuda_images[] = {@images@{0}};
]])

add_library(cuda_double SHARED devices.c kernels.c memory.c streams.c
  ${CMAKE_CURRENT_BINARY_DIR}/sources.c)
target_link_libraries(cuda_double PRIVATE opyard_for_tests OpenCL::OpenCL)
target_link_options(cuda_double PRIVATE LINKER:--exclude-libs,ALL,--gc-sections)
target_include_directories(cuda_double SYSTEM PUBLIC ${OPYARD_CUDA_INCLUDE_DIRS})
set_target_properties(cuda_double PROPERTIES OUTPUT_NAME cuda SOVERSION 1)

add_library(cublas_double SHARED blas.c)
target_link_libraries(cublas_double PUBLIC cuda_double PRIVATE opyard_internal)
set_target_properties(cublas_double PROPERTIES OUTPUT_NAME cublas
  SOVERSION ${CUDAToolkit_VERSION_MAJOR})

# For a program that is linked with opyard_for_tests, and is to run on the double.
add_library(on_cuda_double INTERFACE)
target_link_libraries(on_cuda_double INTERFACE cublas_double)
target_link_options(on_cuda_double INTERFACE LINKER:--no-as-needed)
if(NOT OPYARD_CUDA_KERNELS)
  target_sources(on_cuda_double INTERFACE ${CMAKE_CURRENT_BINARY_DIR}/images.c)
endif()

function(add_double_test name)
  add_test(NAME devices.gpu.cuda_double.${name} COMMAND ${ARGN})
  set_tests_properties(devices.gpu.cuda_double.${name} PROPERTIES LABELS unit TIMEOUT 300
    ENVIRONMENT "OPYARD_GPU=cuda;${unit_environment}")
endfunction()

file(GLOB suite_sources CONFIGURE_DEPENDS ../../suite/*.c)
add_executable(cuda_double_suite ${suite_sources})
add_executable(cuda_double_checks checks.c)
add_executable(cuda_double_plans $<TARGET_OBJECTS:gpu_plans_objects>)
foreach(name suite checks plans)
  target_link_libraries(cuda_double_${name} PRIVATE opyard_for_tests on_cuda_double)
endforeach()
add_double_test(suite cuda_double_suite GPU)
add_double_test(plans cuda_double_plans)
if(NOT OPYARD_SANITIZE MATCHES thread) # only those two have threads
  add_double_test(checks cuda_double_checks)
  add_double_test(suite_uncached ${CMAKE_COMMAND} -E env OPYARD_GPU_CACHE=off
    $<TARGET_FILE:cuda_double_suite> GPU)
endif()

if(TARGET CUDA::nvrtc)
  add_library(nvrtc_double SHARED nvrtc.c)
  target_link_libraries(nvrtc_double PUBLIC cuda_double PRIVATE opyard_internal)
  target_compile_definitions(nvrtc_double PRIVATE REAL_NVRTC="${CUDA_nvrtc_LIBRARY}")
  set_target_properties(nvrtc_double PROPERTIES OUTPUT_NAME nvrtc
    SOVERSION ${CUDAToolkit_VERSION_MAJOR})
  add_executable(cuda_double_launch ${PROJECT_SOURCE_DIR}/tests/kit/launch_test.c)
  target_compile_definitions(cuda_double_launch PRIVATE ON_CUDA_DOUBLE)
  target_link_libraries(cuda_double_launch PRIVATE opyard_for_tests on_cuda_double nvrtc_double)
  if(NOT OPYARD_SANITIZE) # NVRTC keeps memory, and is slow under a sanitizer
    add_double_test(launch cuda_double_launch)
  endif()
endif()

if(OPYARD_CUDA_KERNELS AND TARGET opyard_cli)
  # The loader stops at an empty file, whatever is installed.
  set(no_cublas ${CMAKE_CURRENT_BINARY_DIR}/no-cublas)
  file(WRITE ${no_cublas}/libcublas.so.${CUDAToolkit_VERSION_MAJOR} "")
  add_double_test(without_cublas ${CMAKE_COMMAND} -E env
    LD_LIBRARY_PATH=${no_cublas}:${CMAKE_LIBRARY_OUTPUT_DIRECTORY} $<TARGET_FILE:opyard_cli> devices)
  set_tests_properties(devices.gpu.cuda_double.without_cublas PROPERTIES
    PASS_REGULAR_EXPRESSION "cuBLAS is missing, so .* slower kernel")
endif()

if(OPYARD_CUDA_KERNELS AND TARGET bench_gpu AND TARGET opyard_cli)
  set(packed ${CMAKE_CURRENT_BINARY_DIR}/packed)
  add_double_test(pack ${PROJECT_SOURCE_DIR}/scripts/gpu-check --pack
    --build-dir ${PROJECT_BINARY_DIR} ${packed})
  add_double_test(gpu_check ${CMAKE_COMMAND} -E env
    LD_LIBRARY_PATH=${CMAKE_LIBRARY_OUTPUT_DIRECTORY} ${packed}/gpu-check --quick --logs logs)
  set_tests_properties(devices.gpu.cuda_double.pack PROPERTIES FIXTURES_SETUP packed)
  set_tests_properties(devices.gpu.cuda_double.gpu_check PROPERTIES FIXTURES_REQUIRED packed
    TIMEOUT 480)
endif()
