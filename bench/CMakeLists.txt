# The programs that bench/run times.

find_package(OpenMP QUIET COMPONENTS C)
if(NOT OpenMP_C_FOUND)
  message(STATUS "Building without the benchmarks, which need OpenMP")
  return()
endif()

# Sets `out` to the prefix of an installed reference library, or to nothing.
function(bench_find_reference name out)
  execute_process(COMMAND "${PROJECT_SOURCE_DIR}/scripts/reference" --find ${name}
                  OUTPUT_VARIABLE prefix OUTPUT_STRIP_TRAILING_WHITESPACE)
  set(${out} "${prefix}" PARENT_SCOPE)
endfunction()

bench_find_reference(tensorflow tensorflow_prefix)
bench_find_reference(torch torch_prefix)
find_package(Threads REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

add_library(bench_harness STATIC harness.c workload.c)
target_compile_definitions(bench_harness PUBLIC _GNU_SOURCE)
target_link_libraries(bench_harness PUBLIC Threads::Threads ${CMAKE_DL_LIBS} m)

add_library(bench_eager STATIC eager.c eager_workload.c)
target_link_libraries(bench_eager PUBLIC bench_harness)
if(tensorflow_prefix)
  # Linked for libtensorflow, with no search path of its own: LD_LIBRARY_PATH picks the library.
  set(CMAKE_SKIP_BUILD_RPATH ON)
  target_include_directories(bench_eager PUBLIC $<TARGET_PROPERTY:opyard,INTERFACE_INCLUDE_DIRECTORIES>)
  target_link_libraries(bench_eager PUBLIC "${tensorflow_prefix}/lib/libtensorflow.so.2")
  target_link_options(bench_eager PUBLIC LINKER:--allow-shlib-undefined)
else()
  target_link_libraries(bench_eager PUBLIC opyard)
endif()

# NAME.c, on TensorFlow's C API, becomes bench_NAME.
foreach(name IN ITEMS cpu dispatch functions lookup models remote serving shapes twins)
  add_executable(bench_${name} ${name}.c)
  target_link_libraries(bench_${name} PRIVATE bench_eager)
endforeach()

# The models are loaded, run and checked by the code of their comparison with TensorFlow.
set(compare "${PROJECT_SOURCE_DIR}/tests/compare")
add_library(bench_chosen_model STATIC chosen_model.c "${compare}/wire.c"
            "${compare}/saved_models/example.c" "${compare}/saved_models/runner.c")
target_link_libraries(bench_chosen_model PUBLIC bench_eager)
target_link_libraries(bench_models PRIVATE bench_chosen_model)
target_link_libraries(bench_shapes PRIVATE bench_chosen_model m)
target_link_libraries(bench_twins PRIVATE bench_chosen_model)
target_link_libraries(bench_serving PRIVATE bench_chosen_model)
target_sources(bench_serving PRIVATE dense_network.c)

target_sources(bench_cpu PRIVATE machine_limits.c)
target_link_libraries(bench_cpu PRIVATE OpenMP::OpenMP_C)
set_source_files_properties(machine_limits.c PROPERTIES
  COMPILE_OPTIONS "-march=native;-ffp-contract=fast")

# scripts/gpu-check runs these two.
add_executable(bench_gpu gpu.c eager.c eager_workload.c)
target_link_libraries(bench_gpu PRIVATE bench_harness opyard)
set_target_properties(bench_gpu PROPERTIES SKIP_BUILD_RPATH OFF)
if(OPYARD_HAS_CUDA)
  add_executable(bench_cuda_limits cuda_limits.c)
  target_link_libraries(bench_cuda_limits PRIVATE bench_harness CUDA::cuda_driver)
endif()

# Plans are opyard's own, so this one is never run on libtensorflow.
add_executable(bench_plan plan.c plain_add.c)
target_link_libraries(bench_plan PRIVATE bench_harness opyard)
set_target_properties(bench_plan PROPERTIES SKIP_BUILD_RPATH OFF)

add_executable(bench_kit kit.c)
target_link_libraries(bench_kit PRIVATE bench_harness opyard)
set_target_properties(bench_kit PROPERTIES SKIP_BUILD_RPATH OFF)

bench_find_reference(tvm-ffi tvm_ffi_prefix)
if(tvm_ffi_prefix)
  add_executable(bench_plan_tvm_ffi plan_tvm_ffi.c plain_add.c)
  target_include_directories(bench_plan_tvm_ffi SYSTEM PRIVATE "${tvm_ffi_prefix}/include")
  target_link_libraries(bench_plan_tvm_ffi PRIVATE bench_harness
                        "${tvm_ffi_prefix}/lib/libtvm_ffi.so")
endif()

if(TARGET opyard_cli)
  configure_file(check_models.py bench_check COPYONLY)
  add_custom_target(bench_check DEPENDS opyard_cli)
endif()

# NAME.cc, on libtorch, becomes bench_NAME. These compile slowly, so only bench/run builds them.
if(torch_prefix)
  enable_language(CXX)
  foreach(name IN ITEMS cpu_torch dispatch_torch)
    add_executable(bench_${name} EXCLUDE_FROM_ALL ${name}.cc)
    target_compile_features(bench_${name} PRIVATE cxx_std_20)
    target_include_directories(bench_${name} SYSTEM PRIVATE "${torch_prefix}/include")
    target_link_libraries(bench_${name} PRIVATE bench_harness "${torch_prefix}/lib/libtorch_cpu.so"
                                                "${torch_prefix}/lib/libc10.so")
    target_link_options(bench_${name} PRIVATE LINKER:--allow-shlib-undefined)
    # Left out of the compile database too: clang-tidy would spend its time in libtorch's headers.
    set_target_properties(bench_${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  endforeach()
endif()
