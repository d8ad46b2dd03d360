# Each test_NAME.py runs the opyard command as a user would, and is the test cli.NAME.
if(NOT TARGET opyard_cli)
  return()
endif()
find_package(Python3 REQUIRED COMPONENTS Interpreter)

add_library(cli_plugin MODULE plugin.c)
target_link_libraries(cli_plugin PRIVATE opyard)
add_library(cli_delegate MODULE delegate.c)
target_link_libraries(cli_delegate PRIVATE opyard)

file(GLOB scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.py)
foreach(script ${scripts})
  string(REGEX REPLACE "test_(.*)\\.py" "cli.\\1" name ${script})
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E env OPYARD=$<TARGET_FILE:opyard_cli>
    LIBRARY=$<TARGET_FILE:opyard> PLUGIN=$<TARGET_FILE:cli_plugin>
    DELEGATE_PLUGIN=$<TARGET_FILE:cli_delegate>
    DEVICE_PLUGIN=$<TARGET_FILE:xpu_plugin> LIGHT_PLUGIN=$<TARGET_FILE:npu_plugin> CC=${CMAKE_C_COMPILER}
    VENDOR_PLUGIN=$<TARGET_FILE:vendor_plugin> HAS_POCL=$<BOOL:${has_pocl}>
    ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/${script})
  set_tests_properties(${name} PROPERTIES LABELS cli TIMEOUT 300)
endforeach()
