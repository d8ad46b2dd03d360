# A user's project, which test_packages.py copies out of the checkout together with the LLVM
# delegate, the consumer's programs and the code generated from host.proto.
cmake_minimum_required(VERSION 3.21)
project(packaged C)

if(OPYARD_URL)
  include(FetchContent)
  FetchContent_Declare(opyard GIT_REPOSITORY ${OPYARD_URL} GIT_TAG main)
  FetchContent_MakeAvailable(opyard)
else()
  find_package(opyard REQUIRED)
endif()

find_package(PkgConfig REQUIRED)
pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET libprotobuf-c)

add_executable(on_static main.c host.c host.pb-c.c)
target_link_libraries(on_static PRIVATE opyard::static PkgConfig::PROTOBUF_C)

add_executable(on_graph own_kernels.c host.c host.pb-c.c)
target_link_libraries(on_graph PRIVATE opyard::graph PkgConfig::PROTOBUF_C)

add_subdirectory(compiler)
if(TARGET llvm_compare)
  target_sources(llvm_compare PRIVATE host.c host.pb-c.c)
  target_link_libraries(llvm_compare PRIVATE PkgConfig::PROTOBUF_C)
endif()
