# Installs the command, the libraries, the header, a CMake package and a pkg-config file. None of
# them holds the prefix, so the tree can be moved. `cpack` makes a Debian package of it.
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/irjit)
install(TARGETS irc EXPORT irc)
install(TARGETS irjit irjit_static EXPORT irjit)
install(DIRECTORY include/ TYPE INCLUDE)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
if(IRJIT_STATIC_LLVM)
    install(FILES ${LLVM_LICENCE} DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright.LLVM)
endif()
install(EXPORT irc NAMESPACE irjit:: FILE irc-targets.cmake DESTINATION ${package_folder})
install(EXPORT irjit NAMESPACE irjit:: FILE irjit-targets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(irjit-config-version.cmake COMPATIBILITY SameMajorVersion
    ARCH_INDEPENDENT)
install(FILES cmake/irjit-config.cmake cmake/IrjitAddModel.cmake cmake/IrjitToolchain.cmake
    ${PROJECT_BINARY_DIR}/irjit-config-version.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH headers_from_libraries
    ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/irjit.pc.in irjit.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/irjit.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The irjit project")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
# What only the static library needs.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS
    "libjansson-dev, libprotobuf-c-dev, libxxhash-dev, libzip-dev, llvm-${llvm_major}-dev")
include(CPack)
