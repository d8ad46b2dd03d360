# How everything in this project is compiled, and where it is put in the build tree.
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# A project that contains this one may have no build type, and CMake would then not optimize at all.
# Unless that project gives an -O flag itself, this folder is compiled as for Release. Its build type
# and its own flags stay as they are.
get_directory_property(inherited_options COMPILE_OPTIONS)
if(CMAKE_BUILD_TYPE OR CMAKE_CONFIGURATION_TYPES OR
   ";${CMAKE_C_FLAGS};${inherited_options}" MATCHES "[ ;:]-O")
  set(OPYARD_IS_RELEASE $<CONFIG:Release>)
else()
  set(OPYARD_IS_RELEASE 1)
  add_compile_options(-O3)
endif()

add_compile_options(-Wall -Wextra $<$<BOOL:${OPYARD_WERROR}>:-Werror>)

if(OPYARD_SANITIZE)
  add_compile_options(-fsanitize=${OPYARD_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  # The presets build with -Og, which is quick to compile, but leaves this analysis false alarms.
  add_compile_options($<$<C_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
  add_link_options(-fsanitize=${OPYARD_SANITIZE})
endif()
