# libopyard (shared and static) and libopyard_core, from one compilation of each source.
# GraphLibrary.cmake builds on it.
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(OPYARD_PROTOBUF_C REQUIRED IMPORTED_TARGET GLOBAL libprotobuf-c)
find_path(UTHASH_INCLUDE_DIR uthash.h REQUIRED)
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)
find_path(PROTOBUF_C_PROTO_DIR protobuf-c/protobuf-c.proto REQUIRED
          HINTS ${OPYARD_PROTOBUF_C_INCLUDEDIR})
find_program(PROTOC protoc REQUIRED HINTS ${OPYARD_PROTOBUF_C_PREFIX}/bin)
find_program(PROTOC_GEN_C protoc-gen-c REQUIRED HINTS ${OPYARD_PROTOBUF_C_PREFIX}/bin)

set(OPYARD_GENERATED_DIR ${PROJECT_BINARY_DIR}/generated)
set(OPYARD_COMPAT_DIR ${PROJECT_BINARY_DIR}/lib/opyard/compat)
set(OPYARD_SYSTEM_LIBRARIES PkgConfig::OPYARD_PROTOBUF_C Threads::Threads ${CMAKE_DL_LIBS} m)

# What code that includes the library's internal headers is compiled with.
add_library(opyard_internal INTERFACE)
target_include_directories(opyard_internal INTERFACE
  ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_include_directories(opyard_internal SYSTEM INTERFACE
  ${OPYARD_GENERATED_DIR} ${UTHASH_INCLUDE_DIR} ${DLPACK_INCLUDE_DIR})
target_compile_definitions(opyard_internal INTERFACE _GNU_SOURCE)
target_link_libraries(opyard_internal INTERFACE ${OPYARD_SYSTEM_LIBRARIES})

file(GLOB schemas CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} proto/*.proto)
list(TRANSFORM schemas REPLACE "(.*)\\.proto" "${OPYARD_GENERATED_DIR}/\\1.pb-c.c"
     OUTPUT_VARIABLE generated_sources)
list(TRANSFORM generated_sources REPLACE "c$" "h" OUTPUT_VARIABLE generated_headers)
file(MAKE_DIRECTORY ${OPYARD_GENERATED_DIR})
add_custom_command(
  OUTPUT ${generated_sources} ${generated_headers}
  COMMAND ${PROTOC} --plugin=${PROTOC_GEN_C} -I. -I${PROTOBUF_C_PROTO_DIR}
          --c_out=${OPYARD_GENERATED_DIR} ${schemas}
  DEPENDS ${schemas}
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
add_custom_target(opyard_generated DEPENDS ${generated_headers})
add_dependencies(opyard_internal opyard_generated)

function(opyard_add_objects name)
  add_library(${name} OBJECT ${ARGN})
  target_link_libraries(${name} PUBLIC opyard_internal)
  target_compile_options(${name} PRIVATE -fvisibility=hidden -fno-semantic-interposition -fno-plt
    -ffunction-sections -fdata-sections -Wstrict-prototypes -Wmissing-prototypes -Wvla)
endfunction()

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS core/*.c proto/*.c registry/*.c attrs/*.c runtime/*.c)
list(FILTER core_sources EXCLUDE REGEX "/runtime/bare/[^/]*$")
opyard_add_objects(opyard_core_objects ${core_sources} ${generated_sources})
# Dispatch loops run once or twice, and -O3's unrolling only lengthens them.
target_compile_options(opyard_core_objects PRIVATE $<${OPYARD_IS_RELEASE}:-O2>)
# Padding before the targets of jumps would take 12 KB of the core. A function's unlikely blocks
# stay at its end: in a section of their own they need long jumps and a second unwind entry.
target_compile_options(opyard_core_objects PRIVATE
  "$<$<C_COMPILER_ID:GNU>:-falign-jumps=1;-fno-reorder-blocks-and-partition>")
# Rules are part of every small kernel, and gain from being inlined into each other.
set_property(SOURCE attrs/rules.c APPEND PROPERTY COMPILE_OPTIONS $<${OPYARD_IS_RELEASE}:-O3>)
# Code that sets things up or describes them runs seldom, so its size matters more than its speed.
# Each of its calls is a byte shorter with -fplt.
set_property(SOURCE
  attrs/inference.c attrs/node_def.c attrs/recipe_shapes.c attrs/shape_inference.c
  attrs/shape_list.c core/file.c core/spelling.c core/thread.c core/trace.c proto/tensor.c
  proto/text_errors.c proto/text_format.c proto/text_lexer.c proto/text_maps.c proto/text_numbers.c
  proto/text_wire.c proto/values.c registry/adding.c registry/audit.c registry/builders.c
  registry/def_proto.c registry/explain.c registry/failures.c registry/kernel_builder.c
  registry/kernel_def.c registry/layer.c registry/library.c registry/listing.c registry/op_builder.c
  registry/op_def.c registry/op_spec.c registry/query.c registry/query_defs.c registry/recipe.c
  registry/spelling.c registry/target.c registry/target_plugins.c registry/target_write.c
  runtime/async/activity.c runtime/async/backlog.c runtime/async/cancellation.c
  runtime/device/family.c runtime/device/list.c runtime/device/selection.c runtime/dlpack/export.c
  runtime/dlpack/import.c runtime/eager/context.c runtime/eager/context_executors.c
  runtime/eager/context_options.c runtime/eager/custom_calls.c runtime/eager/custom_device.c
  runtime/eager/handle_copy.c runtime/eager/packed.c runtime/kernel_api/construction.c
  runtime/kernel_api/variables.c runtime/placement/check.c runtime/placement/options.c
  runtime/placement/placer.c runtime/placement/verdict.c runtime/plan/cache.c
  runtime/plan/decomposition.c runtime/plan/held_plan.c runtime/plan/jit.c runtime/plan/plan.c
  runtime/plan/traced.c runtime/resource/rendezvous.c runtime/resource/resources.c
  APPEND PROPERTY COMPILE_OPTIONS $<${OPYARD_IS_RELEASE}:-Os> -fplt)
string(REGEX MATCH address address_sanitizer "${OPYARD_SANITIZE}")
target_compile_definitions(opyard_core_objects PRIVATE OPYARD_VERSION="${PROJECT_VERSION}"
  OPYARD_ADDRESS_SANITIZER=$<BOOL:${address_sanitizer}>)

opyard_add_objects(opyard_bare_objects runtime/bare/builtins.c)

# What libopyard shares with libopyard_graph. Of devices/, that is what users' devices need, and the
# threads and conversions that the kit offers.
file(GLOB_RECURSE graph_sources CONFIGURE_DEPENDS graph/*.c model/*.c kit/*.c devices/pluggable/*.c)
list(REMOVE_ITEM graph_sources ${PROJECT_SOURCE_DIR}/kit/launch.c)
foreach(name device_type heap new_type cpu/cores cpu/half cpu/simd cpu/thread_pool cpu/threads)
  list(APPEND graph_sources ${PROJECT_SOURCE_DIR}/devices/${name}.c)
endforeach()

file(GLOB_RECURSE standard_sources CONFIGURE_DEPENDS ops/*.c devices/*.c kit/*.c testing/*.c)
list(REMOVE_ITEM standard_sources ${graph_sources})
list(FILTER standard_sources EXCLUDE REGEX "/devices/(bare|remote/grpc)/[^/]*$")
include(${CMAKE_CURRENT_LIST_DIR}/Gpu.cmake)
file(GLOB target_files CONFIGURE_DEPENDS targets/*.target)
set(target_sources targets/known.c targets/shipped.c)
set_source_files_properties(${target_sources} PROPERTIES OBJECT_DEPENDS "${target_files}"
  COMPILE_DEFINITIONS OPYARD_TARGETS_DIR="${PROJECT_SOURCE_DIR}/targets")
include(${CMAKE_CURRENT_LIST_DIR}/KnownOps.cmake)
file(GLOB_RECURSE op_sources ops/*.c)
set(op_tables ${OPYARD_GENERATED_DIR}/op_tables.inc)
add_custom_command(
  OUTPUT ${op_tables}.stamp
  BYPRODUCTS ${op_tables}
  COMMAND ${CMAKE_COMMAND} -DOPS=${PROJECT_SOURCE_DIR}/ops -DOUTPUT=${op_tables}
          -P ${CMAKE_CURRENT_LIST_DIR}/OpTables.cmake
  COMMAND ${CMAKE_COMMAND} -E touch ${op_tables}.stamp
  DEPENDS ${op_sources})
add_custom_target(opyard_op_tables DEPENDS ${op_tables}.stamp)
set_property(SOURCE ops/family.c APPEND PROPERTY OBJECT_DEPENDS ${op_tables}.stamp)
opyard_add_objects(opyard_graph_objects ${target_sources} ${graph_sources})
opyard_add_objects(opyard_standard_objects ${standard_sources})
add_dependencies(opyard_standard_objects opyard_op_tables)
# A draft's row leaves out the fields that it does not need.
file(GLOB draft_sources testing/drafts/ops/*.c)
set_property(SOURCE ${draft_sources} APPEND PROPERTY COMPILE_OPTIONS -Wno-missing-field-initializers)
# Most programs never run the kernel tester, so its size matters more than its speed, except where
# it draws elements.
file(GLOB_RECURSE testing_sources testing/*.c)
list(FILTER testing_sources EXCLUDE REGEX "/drafts/(array|draft)\\.c$")

set_property(SOURCE ${testing_sources} APPEND PROPERTY COMPILE_OPTIONS $<${OPYARD_IS_RELEASE}:-Os>)

function(opyard_publish target alias file_name)
  add_library(opyard::${alias} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${alias} OUTPUT_NAME ${file_name})
  target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${target} PRIVATE ${OPYARD_SYSTEM_LIBRARIES})
endfunction()

file(GLOB_RECURSE tensorflow_headers CONFIGURE_DEPENDS include/tensorflow/*.h)
set(second_version ${OPYARD_GENERATED_DIR}/second_version.c)
add_custom_command(
  OUTPUT ${second_version}
  COMMAND ${CMAKE_COMMAND} -DHEADERS=${PROJECT_SOURCE_DIR}/include/tensorflow
          -DOUTPUT=${second_version} -P ${CMAKE_CURRENT_LIST_DIR}/SecondVersion.cmake
  DEPENDS ${tensorflow_headers} ${CMAKE_CURRENT_LIST_DIR}/SecondVersion.cmake)
# The loader calls that code before any sanitizer is ready.
set_property(SOURCE ${second_version} PROPERTY COMPILE_OPTIONS
  -fno-sanitize=all -fno-lto -fvisibility=default -fno-asynchronous-unwind-tables)

add_library(opyard SHARED ${second_version} $<TARGET_OBJECTS:opyard_core_objects>
  $<TARGET_OBJECTS:opyard_graph_objects> $<TARGET_OBJECTS:opyard_standard_objects>)
opyard_publish(opyard opyard opyard)
set(version_script ${PROJECT_SOURCE_DIR}/cmake/exports.map)
set_target_properties(opyard PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION 0 LINK_DEPENDS ${version_script})
# nodelete: threads run the library's code when they exit, which may be after a dlclose.
target_link_options(opyard PRIVATE
  LINKER:--version-script=${version_script},-Bsymbolic-functions,--gc-sections,-z,nodelete)

# The tables of ops have many pointers, whose usual relocations every process would keep 300 KB of.
# A loader before glibc 2.36 cannot read the packed form.
include(CheckCSourceCompiles)
set(CMAKE_REQUIRED_LINK_OPTIONS LINKER:-z,pack-relative-relocs,--fatal-warnings)
check_c_source_compiles("#include <features.h>
  int main(void) { _Static_assert(__GLIBC_PREREQ(2, 36), \"\"); }" OPYARD_PACKS_RELOCATIONS)
unset(CMAKE_REQUIRED_LINK_OPTIONS)
if(OPYARD_PACKS_RELOCATIONS)
  target_link_options(opyard PRIVATE LINKER:-z,pack-relative-relocs)
endif()

# The names lead to one file, so that a process that asks for several still has one registry.
foreach(name libtensorflow libtensorflow_framework libtensorflow_cc)
  add_custom_command(TARGET opyard POST_BUILD
    COMMAND ${CMAKE_COMMAND} -E make_directory ${OPYARD_COMPAT_DIR}
    COMMAND ${CMAKE_COMMAND} -E create_symlink ../../$<TARGET_SONAME_FILE_NAME:opyard>
            ${OPYARD_COMPAT_DIR}/${name}.so.2)
endforeach()

# Only GNU ld can drop unused code in a partial link. With another, the program's link can.
execute_process(COMMAND ${CMAKE_LINKER} --help OUTPUT_VARIABLE linker_help)
if(linker_help MATCHES --gc-keep-exported)
  set(drop_unused --gc-sections --gc-keep-exported)
endif()

# An archive of one object whose internal symbols are local, so that none can clash with a host's.
# It has the core, and the object libraries that follow the file's name.
function(opyard_add_archive target alias file_name)
  set(merged ${PROJECT_BINARY_DIR}/${target}.o)
  set(parts opyard_core_objects ${ARGN})
  list(TRANSFORM parts REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
  add_custom_command(
    OUTPUT ${merged}
    COMMAND ${CMAKE_LINKER} -r ${drop_unused} -o ${merged} ${objects}
    COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${merged}
    DEPENDS ${parts} ${objects}
    COMMAND_EXPAND_LISTS)
  add_library(${target} STATIC ${merged})
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE C)
  opyard_publish(${target} ${alias} ${file_name})
  # For a shared library that contains the archive, as for libopyard.so.
  target_link_options(${target} INTERFACE LINKER:-z,nodelete)
endfunction()

opyard_add_archive(opyard_static static opyard opyard_graph_objects opyard_standard_objects)
opyard_add_archive(opyard_core core opyard_core opyard_bare_objects)
