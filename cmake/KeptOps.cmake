# OPYARD_OPS: a library with the kernels of some ops only. See devices/kept_ops.h.
set(OPYARD_OPS "" CACHE STRING
  "Keep only these ops' kernels, as `opyard check MODEL --list-ops` prints them; empty keeps all")

string(REGEX MATCHALL "[^ \t\r\n,;]+" kept_ops "${OPYARD_OPS}")
if(NOT kept_ops)
  return()
endif()

file(GLOB_RECURSE definition_files ${PROJECT_SOURCE_DIR}/ops/*.c)
set(definitions "")
foreach(file ${definition_files})
  file(READ ${file} code)
  string(APPEND definitions "${code}")
endforeach()

# These kernels run others as steps of their own work.
set(steps_of_AssignAddVariableOp AddV2)
set(steps_of_AssignSubVariableOp Sub)
set(steps_of_CollectiveReduce AddV2 Div Maximum Minimum Mul)
set(steps_of_CollectiveReduceV2 ${steps_of_CollectiveReduce})

set(tests "")
foreach(op ${kept_ops})
  if(NOT op MATCHES "^[A-Za-z0-9_>]+$")
    message(FATAL_ERROR "OPYARD_OPS has '${op}', but takes names of ops, such as MatMul,Relu")
  elseif(NOT definitions MATCHES "\"${op}\"")
    message(WARNING "OPYARD_OPS has '${op}', which is not one of opyard's own ops")
  endif()
  foreach(name ${op} ${steps_of_${op}})
    list(APPEND tests "__builtin_strcmp(op, \"${name}\") == 0")
  endforeach()
endforeach()
list(JOIN tests " || \\\n  " tests)
file(CONFIGURE OUTPUT ${OPYARD_GENERATED_DIR}/kept_ops_list.h
  CONTENT "#define KEPT_ENGINE(name) 1\n#define KEPT_OP(op) ( \\\n  @tests@)\n" @ONLY)
target_compile_definitions(opyard_standard_objects PRIVATE OPYARD_KEEPS_SOME_OPS)
