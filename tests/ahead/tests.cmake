target_compile_definitions(ahead_helpers PRIVATE IRC_PATH="$<TARGET_FILE:irc>"
    LIBRARY_FOLDER="$<TARGET_FILE_DIR:irjit>")
add_dependencies(ahead_helpers irc irjit)

if(IRJIT_PYTHON)
    add_test(NAME ahead/programs COMMAND ${IRJIT_PYTHON} -B ${CMAKE_CURRENT_LIST_DIR}/check_cases.py
        $<TARGET_FILE:irc> ${CMAKE_CURRENT_SOURCE_DIR}/cases/programs
        ${CMAKE_CURRENT_SOURCE_DIR}/cases/control/branches_differ_in_size.py
        ${CMAKE_CURRENT_SOURCE_DIR}/cases/control/tensors_change_size_in_loops.py)
    add_test(NAME ahead/control COMMAND ${IRJIT_PYTHON} -B ${CMAKE_CURRENT_LIST_DIR}/check_control.py
        $<TARGET_FILE:irc>)
    add_test(NAME ahead/targets COMMAND ${IRJIT_PYTHON} -B ${CMAKE_CURRENT_LIST_DIR}/check_targets.py
        $<TARGET_FILE:irc> sse2 avx2 aarch64 aarch64-dotprod aarch64-i8mm arm wasm
        several several-on-sse2)
    add_test(NAME ahead/linking COMMAND ${IRJIT_PYTHON} -B ${CMAKE_CURRENT_LIST_DIR}/check_linking.py
        $<TARGET_FILE:irc>)
    add_test(NAME ahead/views COMMAND ${IRJIT_PYTHON} -B ${CMAKE_CURRENT_LIST_DIR}/check_views.py
        $<TARGET_FILE:irc>)
    set_tests_properties(ahead/control ahead/views ahead/programs ahead/targets ahead/linking
        PROPERTIES LABELS peers)
endif()
