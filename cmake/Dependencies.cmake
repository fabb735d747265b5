# The interface target irjit_dependencies: every library that irjit links.
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(libraries REQUIRED IMPORTED_TARGET libprotobuf-c jansson libzip libxxhash)

find_program(LLVM_CONFIG llvm-config-19 REQUIRED)
execute_process(COMMAND ${LLVM_CONFIG} --includedir
    OUTPUT_VARIABLE llvm_include_dir OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${LLVM_CONFIG} --link-shared --libfiles
    OUTPUT_VARIABLE llvm_library OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)

add_library(irjit_dependencies INTERFACE)
target_include_directories(irjit_dependencies SYSTEM INTERFACE ${llvm_include_dir})
target_link_libraries(irjit_dependencies
    INTERFACE PkgConfig::libraries ${llvm_library} Threads::Threads m)

# The same without targets, for an installed package to name.
set(irjit_link_libraries ${libraries_LINK_LIBRARIES} ${llvm_library} pthread m)
