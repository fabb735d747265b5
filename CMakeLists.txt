cmake_minimum_required(VERSION 3.25)
project(irjit VERSION 0.1.0 LANGUAGES C
    DESCRIPTION "A just-in-time and ahead-of-time compiler for tensor programs")

option(IRJIT_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(IRJIT_WERROR "Treat warnings as errors" ${PROJECT_IS_TOP_LEVEL})
option(IRJIT_INSTALL "Add the install and package rules" ${PROJECT_IS_TOP_LEVEL})
option(IRJIT_STATIC_LLVM "Build the needed parts of LLVM into irc and the shared library" ON)
set(IRJIT_SANITIZE "" CACHE STRING "What to pass to -fsanitize, such as address,undefined or thread")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_C_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-Wall -Wextra $<$<BOOL:${IRJIT_WERROR}>:-Werror> -ffp-contract=off)
add_compile_definitions(_GNU_SOURCE)
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    add_compile_options(-O2)
endif()
if(IRJIT_SANITIZE)
    add_compile_options(-fsanitize=${IRJIT_SANITIZE} -fno-sanitize-recover=all -g)
    add_link_options(-fsanitize=${IRJIT_SANITIZE})
    # That check reads the bytes before a function, and generated code may start a page.
    add_compile_options($<$<C_COMPILER_ID:Clang>:-fno-sanitize=function>)
endif()

include(cmake/Dependencies.cmake)
include(cmake/Generated.cmake)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)
list(FILTER sources EXCLUDE REGEX "/src/irc/")
add_library(irjit_objects OBJECT ${sources} ${generated_sources})
set_target_properties(irjit_objects PROPERTIES C_VISIBILITY_PRESET hidden)
target_include_directories(irjit_objects PUBLIC include src ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(irjit_objects PUBLIC irjit_dependencies)

# Everything, with its internal names: what unit tests link.
add_library(irjit_internal STATIC)
target_link_libraries(irjit_internal PUBLIC irjit_objects)

include(cmake/Libraries.cmake)
include(cmake/IrjitAddModel.cmake)

# The command holds its own copy of the library, so it runs from wherever it is put.
file(GLOB command_sources CONFIGURE_DEPENDS src/irc/*.c)
if(command_sources)
    add_executable(irc ${command_sources} $<TARGET_OBJECTS:irjit_objects>)
    add_executable(irjit::irc ALIAS irc)
    target_include_directories(irc PRIVATE include ${libraries_INCLUDE_DIRS})
    target_link_libraries(irc PRIVATE ${irjit_binary_libraries})
    if(IRJIT_INSTALL)
        include(cmake/Install.cmake)
    endif()
endif()

if(IRJIT_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()

# A wheel holds the library inside the Python package, and the command as a script.
if(SKBUILD)
    install(FILES $<TARGET_FILE:irjit> DESTINATION irjit RENAME libirjit.so)
    install(TARGETS irc DESTINATION ${SKBUILD_SCRIPTS_DIR})
endif()
