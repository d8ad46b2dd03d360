add_subdirectory(gpu)

# It plays a host program that uses OpenMP itself.
if(TARGET OpenMP::OpenMP_C)
  target_link_libraries(test_devices_cpu_onednn PRIVATE OpenMP::OpenMP_C)
endif()
add_subdirectory(pluggable)
add_subdirectory(suite)
add_subdirectory(remote)
