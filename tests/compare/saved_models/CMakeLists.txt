add_test(NAME compare.saved_models COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${PROJECT_BINARY_DIR})
set_tests_properties(compare.saved_models PROPERTIES
  LABELS compare SKIP_RETURN_CODE 77 TIMEOUT 600 COST 60 ENVIRONMENT CC=${CMAKE_C_COMPILER})

# The test's program, linked to this build, for a debugger or a sanitizer.
add_executable(run_saved_model main.c example.c runner.c)
target_link_libraries(run_saved_model PRIVATE transcript m)

add_executable(run_on_plugin plugged/main.c example.c runner.c)
target_link_libraries(run_on_plugin PRIVATE transcript m)

if(TARGET llvm_delegate)
  add_executable(run_on_delegate delegated/main.c example.c runner.c)
  target_link_libraries(run_on_delegate PRIVATE transcript m)
endif()

add_executable(run_as_plan planned/main.c example.c runner.c)
target_link_libraries(run_as_plan PRIVATE transcript m Threads::Threads)
