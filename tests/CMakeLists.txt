# Each test_*.c is one Criterion program, linked with the helpers of its own folder and of common/.
pkg_check_modules(criterion REQUIRED IMPORTED_TARGET criterion)

add_library(plain_runner OBJECT plain_runner.c)
target_link_libraries(plain_runner PRIVATE PkgConfig::criterion)

# A generator expression would split the list of sanitizers at its commas.
string(LENGTH "${IRJIT_SANITIZE}" is_sanitized)
file(GLOB_RECURSE programs CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.c)
foreach(program IN LISTS programs)
    cmake_path(GET program PARENT_PATH folder)
    cmake_path(GET program STEM name)
    if(NOT TARGET ${folder}_helpers)
        file(GLOB helpers CONFIGURE_DEPENDS ${folder}/*.c common/*.c)
        list(FILTER helpers EXCLUDE REGEX "/test_[^/]*$")
        add_library(${folder}_helpers STATIC ${helpers})
        target_include_directories(${folder}_helpers PUBLIC .)
        target_compile_definitions(${folder}_helpers
            PUBLIC TESTS_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}" $<$<BOOL:${is_sanitized}>:SANITIZED>
            $<$<BOOL:${CMAKE_CROSSCOMPILING}>:EMULATED>)
        target_link_libraries(${folder}_helpers PUBLIC irjit_internal PkgConfig::criterion)
        target_compile_options(${folder}_helpers PUBLIC -O0)
    endif()
    add_executable(${name} ${program})
    target_link_libraries(${name} PRIVATE ${folder}_helpers)
    if(IRJIT_SANITIZE STREQUAL thread OR CMAKE_CROSSCOMPILING)
        target_link_libraries(${name} PRIVATE plain_runner)
    endif()
    add_test(NAME ${folder}/${name} COMMAND ${name})
endforeach()

# A folder whose tests are not Criterion programs registers them in its own tests.cmake.
file(GLOB others CONFIGURE_DEPENDS */tests.cmake)
foreach(other IN LISTS others)
    include(${other})
endforeach()
