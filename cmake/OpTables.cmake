# A script that lists every OP_TABLE of the folder OPS in the file OUTPUT, for ops/family.c.
cmake_minimum_required(VERSION 3.21) # or a script has the oldest policies, and warns of that
file(GLOB_RECURSE sources ${OPS}/*.c)
set(tables)
foreach(source ${sources})
  file(STRINGS ${source} lines REGEX "^OP_TABLE\\(")
  string(REGEX MATCHALL "TABLE\\([a-z0-9_]+" found "${lines}")
  list(APPEND tables ${found})
endforeach()
list(JOIN tables ")\n" text)
file(CONFIGURE OUTPUT ${OUTPUT} CONTENT "@text@)\n" @ONLY)
