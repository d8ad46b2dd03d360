# The module for regular expressions. Only it links RE2 and C++'s library, and libopyard opens it
# when an op first needs one. Its name has the version, since the two must be of one build.
option(OPYARD_RE2 "Build the module for regular expressions, if RE2 is found" ON)

set(has_re2 FALSE)
if(OPYARD_RE2)
  pkg_check_modules(OPYARD_RE2_LIBRARY QUIET IMPORTED_TARGET re2)
endif()
if(OPYARD_RE2 AND OPYARD_RE2_LIBRARY_FOUND)
  include(CheckLanguage)
  check_language(CXX)
  if(CMAKE_CXX_COMPILER)
    set(has_re2 TRUE)
  endif()
endif()

set(module_name opyard_re2-${PROJECT_VERSION})
set_property(SOURCE ops/string/regex.c APPEND PROPERTY COMPILE_DEFINITIONS
  OPYARD_RE2_MODULE="lib${module_name}.so" OPYARD_HAS_RE2=$<BOOL:${has_re2}>)
if(NOT has_re2)
  message(STATUS "Building without regular expressions, which need OPYARD_RE2, libre2-dev and g++")
  return()
endif()

enable_language(CXX)
add_library(opyard_re2 MODULE ops/string/re2/module.cc)
target_include_directories(opyard_re2 PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(opyard_re2 PRIVATE PkgConfig::OPYARD_RE2_LIBRARY)
target_link_options(opyard_re2 PRIVATE LINKER:--as-needed)
# Since 2023 RE2's header includes Abseil's, which need C++17.
set_target_properties(opyard_re2 PROPERTIES OUTPUT_NAME ${module_name} CXX_STANDARD 17
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
add_dependencies(opyard opyard_re2)
install(TARGETS opyard_re2 LIBRARY DESTINATION lib)
