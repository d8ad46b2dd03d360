# A part of opyard's build, and also a project of its own for an installed opyard.
cmake_minimum_required(VERSION 3.21)
project(llvm_delegate C)

if(NOT TARGET opyard::opyard)
  find_package(opyard REQUIRED)
endif()

find_program(LLVM_CONFIG llvm-config)
if(LLVM_CONFIG)
  execute_process(COMMAND ${LLVM_CONFIG} --prefix
    OUTPUT_VARIABLE llvm_prefix OUTPUT_STRIP_TRAILING_WHITESPACE)
  find_path(LLVM_C_INCLUDE_DIR llvm-c/Transforms/PassBuilder.h HINTS ${llvm_prefix}/include)
  find_library(LLVM_C_LIBRARY LLVM HINTS ${llvm_prefix}/lib)
endif()
if(NOT LLVM_C_INCLUDE_DIR OR NOT LLVM_C_LIBRARY)
  message(STATUS "Building without the LLVM delegate, which needs llvm-dev 14 or later")
  return()
endif()

add_library(llvm_compiler OBJECT codegen.c delegate.c jit.c kernel.c nest.c operations.c)
target_include_directories(llvm_compiler SYSTEM PRIVATE ${LLVM_C_INCLUDE_DIR})
target_link_libraries(llvm_compiler PUBLIC opyard::opyard ${LLVM_C_LIBRARY} m)
set_target_properties(llvm_compiler PROPERTIES
  POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)

add_library(llvm_delegate MODULE plugin.c)
target_link_libraries(llvm_delegate PRIVATE llvm_compiler)

add_executable(llvm_compare main.c)
target_link_libraries(llvm_compare PRIVATE llvm_compiler)
