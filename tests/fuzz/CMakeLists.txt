file(GLOB sources CONFIGURE_DEPENDS *_fuzz.c)
add_library(opyard_fuzz_targets OBJECT fuzz.c op_choices.c op_forms.c ${sources}
  ${PROJECT_SOURCE_DIR}/cli/run/npy.c)
target_link_libraries(opyard_fuzz_targets PUBLIC opyard_for_tests)
target_compile_definitions(opyard_fuzz_targets PRIVATE
  FUZZ_CORPUS_DIR="${CMAKE_CURRENT_SOURCE_DIR}/corpus")
target_link_libraries(test_fuzz_replay PRIVATE opyard_fuzz_targets)

if(OPYARD_SANITIZE MATCHES fuzzer)
  add_executable(fuzz libfuzzer.c)
  target_link_libraries(fuzz PRIVATE opyard_fuzz_targets -fsanitize=fuzzer)
endif()
