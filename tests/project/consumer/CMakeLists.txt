# A user's project, which test_install.py builds against an installed opyard.
cmake_minimum_required(VERSION 3.16)
project(consumer C)

find_package(opyard REQUIRED)

add_executable(on_opyard main.c)
target_link_libraries(on_opyard PRIVATE opyard::opyard)

add_executable(on_core main.c)
target_link_libraries(on_core PRIVATE opyard::core)

add_executable(on_graph own_kernels.c)
target_link_libraries(on_graph PRIVATE opyard::graph)
