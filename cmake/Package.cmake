# `cpack` makes a .deb and a tarball of the install tree.
set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The opyard project")
set(CPACK_PACKAGE_DESCRIPTION "The libraries, their headers and the opyard command.")
set(CPACK_PACKAGE_FILE_NAME opyard-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_VERBATIM_VARIABLES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# For building on it. What is opened at run time, such as OpenCL, is optional.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libdlpack-dev, libprotobuf-c-dev, pkg-config")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libfarmhash0, libgif7, libhighwayhash0, liblapacke, \
libjpeg62-turbo | libjpeg-turbo8, libpng16-16, libutf8proc2 | libutf8proc3")

include(CPack)
