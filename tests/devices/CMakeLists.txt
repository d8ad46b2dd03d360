add_subdirectory(gpu)
add_subdirectory(pluggable)
add_subdirectory(suite)
add_subdirectory(remote)
