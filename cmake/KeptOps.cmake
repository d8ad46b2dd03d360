# OPYARD_OPS: a library with the kernels of some ops only. See ops/kept.h.
set(OPYARD_OPS "" CACHE STRING
  "Keep only these ops' kernels, as `opyard check MODEL --list-ops` prints them; empty keeps all")

string(REGEX MATCHALL "[^ \t\r\n,;]+" wanted_ops "${OPYARD_OPS}")
if(NOT wanted_ops)
  return()
endif()

# The engines that some code calls.
function(opyard_engines_called code out_names)
  string(REGEX MATCHALL "engines(\\(context\\))?[ \n]*->[a-z_]+" calls "${code}")
  list(TRANSFORM calls REPLACE ".*->" "")
  set(${out_names} ${calls} PARENT_SCOPE)
endfunction()

# A file that has no rows may serve any op, so the engines that it calls are always kept.
file(GLOB_RECURSE op_files ${PROJECT_SOURCE_DIR}/ops/*.[ch] ${PROJECT_SOURCE_DIR}/ops/*.inc)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${op_files})
set(kept_engines)
foreach(file ${op_files})
  file(READ ${file} code)
  if(NOT code MATCHES "\nOP_TABLE")
    opyard_engines_called("${code}" called)
    list(APPEND kept_engines ${called})
  endif()
endforeach()

# An op keeps the engines that its file calls, and the ops that its row says it `uses`.
set(kept_ops)
while(wanted_ops)
  list(POP_FRONT wanted_ops op)
  if(NOT op MATCHES "^[A-Za-z0-9_>]+$")
    message(FATAL_ERROR "OPYARD_OPS has '${op}', but takes names of ops, such as MatMul,Relu")
  elseif(op IN_LIST kept_ops)
    continue()
  endif()
  list(APPEND kept_ops ${op})
  set(is_defined FALSE)
  foreach(file ${op_files})
    file(READ ${file} code)
    # A row starts with its op's name, and its other lines are indented further.
    if(code MATCHES "\n(ELEMENTWISE\\(${op},|    [A-Z_]+\\([ \n]*\"${op}\"|    {.name = \"${op}\")[^\n]*(\n     [^\n]*)*")
      set(is_defined TRUE)
      string(REGEX MATCHALL "\\.uses =[ \n]*\"[^\"]*\"" uses "${CMAKE_MATCH_0}")
      string(REGEX MATCHALL "[A-Z][A-Za-z0-9]*" used_ops "${uses}")
      opyard_engines_called("${code}" called)
      list(APPEND wanted_ops ${used_ops})
      list(APPEND kept_engines ${called})
    endif()
  endforeach()
  if(NOT is_defined)
    message(WARNING "OPYARD_OPS has '${op}', which is not one of opyard's own ops")
  endif()
endwhile()

list(REMOVE_DUPLICATES kept_engines)
foreach(names kept_ops kept_engines)
  list(TRANSFORM ${names} REPLACE ".+" "__builtin_strcmp(name, \"\\0\") == 0")
  list(JOIN ${names} " || " ${names})
endforeach()
file(CONFIGURE OUTPUT ${OPYARD_GENERATED_DIR}/kept_ops_list.h @ONLY
  CONTENT "#define KEPT_OP(name) (@kept_ops@)\n#define KEPT_ENGINE(name) (@kept_engines@)\n")
target_compile_definitions(opyard_standard_objects PRIVATE OPYARD_KEEPS_SOME_OPS)
