# OPYARD_OPS: a library with the kernels of some ops only. See ops/kept.h.
set(OPYARD_OPS "" CACHE STRING
  "Keep only these ops' kernels, as `opyard check MODEL --list-ops` prints them; empty keeps all")

# Writes the header that ops/kept.h includes.
function(opyard_write_kept_list folder ops engines)
  foreach(names ops engines)
    list(TRANSFORM ${names} REPLACE ".+" "__builtin_strcmp(name, \"\\0\") == 0")
    list(APPEND ${names} 0)
    list(JOIN ${names} " || " ${names})
  endforeach()
  file(CONFIGURE OUTPUT ${folder}/kept_ops_list.h @ONLY
    CONTENT "#define KEPT_OP(name) (@ops@)\n#define KEPT_ENGINE(name) (@engines@)\n")
endfunction()

string(REGEX MATCHALL "[^ \t\r\n,;]+" wanted_ops "${OPYARD_OPS}")
if(NOT wanted_ops)
  return()
endif()

# The engines that a file's own text calls.
function(opyard_engines_in file out_names)
  file(READ ${file} code)
  string(REGEX MATCHALL "engines(\\(context\\))?[ \n]*->[a-z_]+" calls "${code}")
  list(TRANSFORM calls REPLACE ".*->" "")
  set(${out_names} ${calls} PARENT_SCOPE)
endfunction()

# Adds to a list of files every header of ops/ that they reach, and each such header's source.
function(opyard_add_included list_name)
  set(pending ${${list_name}})
  set(reached)
  while(pending)
    list(POP_FRONT pending file)
    if(file IN_LIST reached OR NOT EXISTS ${file})
      continue()
    endif()
    list(APPEND reached ${file})
    file(STRINGS ${file} headers REGEX "^#include \"ops/")
    list(TRANSFORM headers REPLACE "^#include \"([^\"]*)\".*" "${PROJECT_SOURCE_DIR}/\\1")
    list(TRANSFORM headers REPLACE "\\.h$" ".c" OUTPUT_VARIABLE sources)
    list(APPEND pending ${headers} ${sources})
  endwhile()
  set(${list_name} ${reached} PARENT_SCOPE)
endfunction()

# Many rows are written through macros, so they are read from the preprocessor's output, in which
# each one starts with `opyard_row("NAME")`. Empty files stand in for the generated headers.
set(scan_dir ${PROJECT_BINARY_DIR}/kept_ops_scan)
file(WRITE ${scan_dir}/kept_ops_list.h "#define KEPT_OP(name) opyard_row(name)\n")
foreach(header ${generated_headers})
  string(REPLACE "${OPYARD_GENERATED_DIR}" "${scan_dir}" header "${header}")
  file(WRITE ${header} "")
endforeach()

# Sets file_of_NAME and uses_of_NAME for each op that has a row in the file.
function(opyard_read_rows file)
  set(folders ${scan_dir} ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include ${UTHASH_INCLUDE_DIR}
      ${DLPACK_INCLUDE_DIR} ${OPYARD_PROTOBUF_C_INCLUDEDIR})
  list(TRANSFORM folders PREPEND -I)
  execute_process(
    COMMAND ${CMAKE_C_COMPILER} -E -P -D_GNU_SOURCE -DOPYARD_KEEPS_SOME_OPS ${folders} ${file}
    OUTPUT_VARIABLE code COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "(opyard_row\\(|\\.uses =)[ \n]*(\"[^\"]*\"[ \n]*)+" marks "${code}")
  foreach(mark ${marks})
    if(mark MATCHES "^opyard_row")
      string(REGEX REPLACE "opyard_row\\(|[\" \n]" "" op "${mark}")
      set(file_of_${op} ${file} PARENT_SCOPE)
    else()
      string(REGEX MATCHALL "[A-Z][A-Za-z0-9]*" used_ops "${mark}")
      list(APPEND uses_of_${op} ${used_ops})
      set(uses_of_${op} ${uses_of_${op}} PARENT_SCOPE)
    endif()
  endforeach()
endfunction()

# A file that has no rows may serve any op, so the engines that it calls are always kept.
file(GLOB_RECURSE op_files ${PROJECT_SOURCE_DIR}/ops/*.[ch] ${PROJECT_SOURCE_DIR}/ops/*.inc)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${op_files})
set(kept_engines)
foreach(file ${op_files})
  file(STRINGS ${file} tables REGEX "^OP_TABLE")
  if(tables)
    opyard_read_rows(${file})
  else()
    opyard_engines_in(${file} called)
    list(APPEND kept_engines ${called})
  endif()
endforeach()

# That does not hold for a family's table of host engines, which only a kept op's files can keep.
file(STRINGS ${PROJECT_SOURCE_DIR}/ops/host.h families REGEX "^  const struct [a-z]+_engines")
list(TRANSFORM families REPLACE ".*\\*([a-z]+).*" "\\1")
list(REMOVE_ITEM kept_engines ${families})

# An op keeps the ops that its row says it `uses`, and the engines that its files call.
set(kept_ops)
set(kept_files)
while(wanted_ops)
  list(POP_FRONT wanted_ops op)
  if(NOT op MATCHES "^[A-Za-z0-9_>]+$")
    message(FATAL_ERROR "OPYARD_OPS has '${op}', but takes names of ops, such as MatMul,Relu")
  elseif(op IN_LIST kept_ops)
    continue()
  elseif(NOT DEFINED file_of_${op})
    message(WARNING "OPYARD_OPS has '${op}', which is not one of opyard's own ops")
  else()
    list(APPEND wanted_ops ${uses_of_${op}})
    list(APPEND kept_files ${file_of_${op}})
  endif()
  list(APPEND kept_ops ${op})
endwhile()

opyard_add_included(kept_files)
foreach(file ${kept_files})
  opyard_engines_in(${file} called)
  list(APPEND kept_engines ${called})
endforeach()

list(REMOVE_DUPLICATES kept_engines)
opyard_write_kept_list(${OPYARD_GENERATED_DIR} "${kept_ops}" "${kept_engines}")
target_compile_definitions(opyard_standard_objects PRIVATE OPYARD_KEEPS_SOME_OPS)
set_property(SOURCE targets/shipped.c APPEND PROPERTY COMPILE_DEFINITIONS OPYARD_KEEPS_SOME_OPS)
