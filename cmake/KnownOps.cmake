# The index of targets/known.c: where each OpDef lies in a shipped target. Walking the file at run
# time would bring all of it into every process's memory.
set(known_target ${PROJECT_SOURCE_DIR}/targets/tensorflow-cuda.target)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${known_target})

# Reads the protobuf field at the offset `at`, and moves `at` past its tag and its varint. That is
# a length, or else the value of a number.
macro(opyard_read_field out_tag out_varint)
  file(READ ${known_target} hex OFFSET ${at} LIMIT 6 HEX)
  string(REGEX MATCH "^(..)(([89a-f].)*..)" hex ${hex})
  set(${out_tag} ${CMAKE_MATCH_1})
  string(REGEX MATCHALL .. bytes ${CMAKE_MATCH_2})
  list(REVERSE bytes)
  set(${out_varint} 0)
  foreach(byte ${bytes})
    math(EXPR ${out_varint} "${${out_varint}} * 128 + (0x${byte} & 127)")
    math(EXPR at "${at} + 1")
  endforeach()
  math(EXPR at "${at} + 1")
endmacro()

function(opyard_index_known_ops output)
  set(at 0)
  opyard_read_field(tag length) # Target.format_version
  opyard_read_field(tag length) # Target.producer
  math(EXPR at "${at} + ${length}")
  opyard_read_field(tag length) # Target.ops
  math(EXPR end "${at} + ${length}")
  set(name_offset 0)
  set(rows "")
  while(at LESS end)
    opyard_read_field(tag length) # OpList.op
    set(start ${at})
    opyard_read_field(tag name_length) # OpDef.name
    file(READ ${known_target} name OFFSET ${at} LIMIT ${name_length})
    string(STRIP "${name}" name)
    string(APPEND rows "KNOWN_OP(\"${name}\", ${name_offset}, ${start}, ${length})\n")
    math(EXPR name_offset "${name_offset} + ${name_length} + 1")
    math(EXPR at "${start} + ${length}")
  endwhile()
  file(CONFIGURE OUTPUT ${output} CONTENT "@rows@" @ONLY)
  set_property(SOURCE targets/known.c APPEND PROPERTY COMPILE_DEFINITIONS KNOWN_OPS_END="${end}")
endfunction()

opyard_index_known_ops(${OPYARD_GENERATED_DIR}/known_ops.inc)
