# The CUDA driver, if the toolkit is here, and OPYARD_GPU_PROGRAMS as nvcc compiles them.
option(OPYARD_CUDA "Build the CUDA driver, if the toolkit is found" ON)
if(DEFINED ENV{OPYARD_CUDA_KERNELS})
  set(by_default $ENV{OPYARD_CUDA_KERNELS})
elseif(OPYARD_SANITIZE)
  set(by_default OFF)
else()
  set(by_default ON)
endif()
option(OPYARD_CUDA_KERNELS "Compile the kernels with nvcc; without them CUDA has no devices"
       ${by_default})

if(OPYARD_CUDA)
  find_package(CUDAToolkit 12 QUIET)
endif()
set(OPYARD_HAS_CUDA FALSE)
if(OPYARD_CUDA AND CUDAToolkit_FOUND)
  find_path(OPYARD_CUBLAS_INCLUDE_DIR cublas_v2.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
  if(OPYARD_CUBLAS_INCLUDE_DIR AND CUDAToolkit_NVCC_EXECUTABLE AND TARGET CUDA::cuda_driver)
    set(OPYARD_HAS_CUDA TRUE)
  endif()
endif()
target_compile_definitions(opyard_internal INTERFACE OPYARD_HAS_CUDA=$<BOOL:${OPYARD_HAS_CUDA}>)
if(NOT OPYARD_HAS_CUDA)
  message(STATUS "Building without CUDA, which needs OPYARD_CUDA and toolkit 12 or later")
  list(FILTER standard_sources EXCLUDE REGEX "/devices/gpu/cuda/[^/]*$")
  return()
endif()

set(OPYARD_CUDA_INCLUDE_DIRS ${CUDAToolkit_INCLUDE_DIRS} ${OPYARD_CUBLAS_INCLUDE_DIR})
list(REMOVE_ITEM OPYARD_CUDA_INCLUDE_DIRS ${CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES})
list(TRANSFORM OPYARD_CUDA_INCLUDE_DIRS PREPEND -isystem OUTPUT_VARIABLE cuda_options)
file(GLOB cuda_sources devices/gpu/cuda/*.c)
set_property(SOURCE ${cuda_sources} APPEND PROPERTY COMPILE_OPTIONS ${cuda_options})

# One pass of the front end gives the PTX, from which both kinds of machine code are made.
set(OPYARD_NVCC_COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -x cu --fatbin
  "-gencode=arch=compute_80,code=[sm_80,sm_90,compute_80]" -Xfatbin=-compress-all
  -Xptxas=--warn-on-spills -I${PROJECT_SOURCE_DIR})
if(OPYARD_WERROR)
  list(APPEND OPYARD_NVCC_COMMAND -Werror=all-warnings)
endif()

set(fatbins)
set(embeddings)
set(rows)
if(OPYARD_CUDA_KERNELS)
  file(GLOB kernel_headers CONFIGURE_DEPENDS ${OPYARD_GPU_KERNEL_DIR}/*.h)
  file(MAKE_DIRECTORY ${OPYARD_GENERATED_DIR}/cuda)
  foreach(program ${OPYARD_GPU_PROGRAMS})
    string(REGEX MATCH "(.*)\\.(.*)" parts ${program})
    set(source ${CMAKE_MATCH_1})
    set(number ${CMAKE_MATCH_2})
    set(fatbin ${OPYARD_GENERATED_DIR}/cuda/${program}.fatbin)
    add_custom_command(
      OUTPUT ${fatbin}
      COMMAND ${OPYARD_NVCC_COMMAND} -Xfatbin=--ident=opyard:${program} -DNUMBER_${number}
              -include ${OPYARD_GPU_KERNEL_DIR}/arguments.h
              -include ${OPYARD_GPU_KERNEL_DIR}/prelude.cl
              ${OPYARD_GPU_KERNEL_DIR}/${source}.cl -o ${fatbin}
      DEPENDS ${OPYARD_GPU_KERNEL_DIR}/${source}.cl ${OPYARD_GPU_KERNEL_DIR}/prelude.cl
              ${kernel_headers} ${OPYARD_GPU_INCLUDED}
      COMMENT "Compiling ${source}.cl for CUDA (${number})"
      VERBATIM)
    list(APPEND fatbins ${fatbin})
    string(APPEND embeddings "EMBED(cuda_${source}_${number}, \"${fatbin}\")\n")
    string(APPEND rows "{\"${source}\", \"${number}\", cuda_${source}_${number}},\n")
  endforeach()
endif()

file(CONFIGURE OUTPUT ${OPYARD_GENERATED_DIR}/cuda_images.c @ONLY CONTENT [[
#include "devices/gpu/cuda/images.h"
#define EMBED(name, file)                                                        \
  __asm__(".pushsection .rodata\n.balign 16\n" #name ": .incbin \"" file "\"\n"  \
          ".popsection");                                                        \
  extern const char name[] __attribute__((visibility("hidden")));
@embeddings@
const cuda_image cuda_images[] = {@rows@{0}};
]])
set_source_files_properties(${OPYARD_GENERATED_DIR}/cuda_images.c PROPERTIES
  OBJECT_DEPENDS "${fatbins}")
list(APPEND standard_sources ${OPYARD_GENERATED_DIR}/cuda_images.c)
