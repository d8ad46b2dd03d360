# The example plug-in, with its SE_InitPlugin renamed, for tests to build other plug-ins on.
set(example ${PROJECT_SOURCE_DIR}/examples/plugin)
add_library(xpu_parts OBJECT ${example}/kernels.c ${example}/platform.c ${example}/stream.c)
target_include_directories(xpu_parts PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(xpu_parts PRIVATE SE_InitPlugin=example_init)
target_compile_options(xpu_parts PRIVATE -Wno-unused-parameter)
set_target_properties(xpu_parts PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

foreach(name unpooled minimal)
  add_library(xpu_${name} MODULE variant.c)
  target_link_libraries(xpu_${name} PRIVATE xpu_parts opyard Threads::Threads)
  target_compile_definitions(xpu_${name} PRIVATE IS_MINIMAL=$<STREQUAL:${name},minimal>)
endforeach()

foreach(name loading heap config)
  target_link_libraries(test_devices_pluggable_${name} PRIVATE xpu_parts)
endforeach()
