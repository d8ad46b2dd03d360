# The examples check their own results, or print what is matched here.
if(NOT OPYARD_EXAMPLES)
  return()
endif()

function(add_example_test name gpu)
  add_test(NAME examples.${name} COMMAND ${ARGN})
  set_tests_properties(examples.${name} PROPERTIES LABELS unit TIMEOUT 300 ENVIRONMENT
    "OPYARD_GPU=${gpu};${example_environment}")
endfunction()

add_example_test(data_parallel off data_parallel)
if(has_pocl)
  add_example_test(data_parallel_on_gpu opencl data_parallel)
endif()

if(TARGET opyard_cli) # kit.launch has its GPU kernel
  add_example_test(rms_norm off opyard_cli test --plugin $<TARGET_FILE:rms_norm_plugin> --cases 20)
endif()

add_example_test(logging_device off logging_device)
set_tests_properties(examples.logging_device PROPERTIES FAIL_REGULAR_EXPRESSION Sanitizer
  PASS_REGULAR_EXPRESSION "copy on: .*Mul.*gives float.. on LOGGER:0.*copy off: .*3 . 3 = 9")

if(NOT TARGET llvm_delegate)
  return()
endif()

add_executable(test_examples_compiler compiler.c $<TARGET_OBJECTS:llvm_compiler>)
target_link_libraries(test_examples_compiler PRIVATE opyard_for_tests ${LLVM_C_LIBRARY})
add_example_test(compiler off test_examples_compiler)

set(models ${PROJECT_SOURCE_DIR}/examples/models)
add_example_test(llvm_compare off llvm_compare ${models}/layer_norm.pbtxt 5)
set_tests_properties(examples.llvm_compare PROPERTIES FAIL_REGULAR_EXPRESSION "Sanitizer|left to"
  PASS_REGULAR_EXPRESSION "llvm_0: BiasAdd .*Mean .*Rsqrt .*difference is (0.0e.00|...e-0[6-9])")

if(TARGET opyard_cli)
  add_example_test(llvm_plugin off opyard_cli run ${models}/dense.pbtxt --input ${models}/x.npy
    --plugin $<TARGET_FILE:llvm_delegate>)
  set_tests_properties(examples.llvm_plugin PROPERTIES FAIL_REGULAR_EXPRESSION Sanitizer
    PASS_REGULAR_EXPRESSION "y: float32 .1,2. 14.5 0\n.*CPU:0 +llvm_0")
endif()
