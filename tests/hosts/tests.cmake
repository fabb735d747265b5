target_link_libraries(hosts_helpers PUBLIC api_helpers)

function(add_host name source)
    add_executable(${name} ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/programs/${source})
    target_include_directories(${name} PRIVATE . ${PROJECT_SOURCE_DIR}/include)
    target_link_libraries(${name} PRIVATE ${ARGN} pthread m)
endfunction()

# A sanitizer needs the address space, and reports the handles that these hosts leave behind.
if(NOT IRJIT_SANITIZE)
    # By default the shared library holds its own LLVM, which the static one never does.
    foreach(library irjit static)
        add_host(lifetime_${library} lifetime.c irjit::${library})
        foreach(scenario exit_while_compiling exit_on_another_thread finish_work_at_exit
                fork_while_compiling limit_address_space limit_data limit_another_thread)
            add_test(NAME hosts/${library}/${scenario} COMMAND lifetime_${library} ${scenario})
        endforeach()
    endforeach()
    add_host(unloading unloading.c ${CMAKE_DL_LIBS})
    add_test(NAME hosts/unloading COMMAND unloading $<TARGET_FILE:irjit>)
endif()

add_host(upset_call upset_call.c irjit::irjit)
if(IRJIT_PYTHON AND NOT IRJIT_SANITIZE)
    # Without --every, it takes some minutes.
    add_test(NAME hosts/traps COMMAND ${IRJIT_PYTHON} -B ${CMAKE_CURRENT_LIST_DIR}/check_traps.py
        $<TARGET_FILE:irc> $<TARGET_FILE:upset_call> ${CMAKE_CURRENT_SOURCE_DIR}/cases --every 12)
    add_test(NAME hosts/files COMMAND ${IRJIT_PYTHON} -B ${CMAKE_CURRENT_LIST_DIR}/check_files.py)
    set_tests_properties(hosts/traps hosts/files PROPERTIES LABELS peers
        ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python:${CMAKE_CURRENT_SOURCE_DIR}/ahead)
endif()
