target_compile_definitions(ahead_helpers PRIVATE IRC_PATH="$<TARGET_FILE:irc>"
    LIBRARY_FOLDER="$<TARGET_FILE_DIR:irjit>")
add_dependencies(ahead_helpers irc irjit)

if(IRJIT_PYTHON)
    # These two keep a dict or a growing list across the trips of a loop that data ends.
    add_test(NAME ahead/programs COMMAND ${IRJIT_PYTHON} -B ${CMAKE_CURRENT_LIST_DIR}/check_cases.py
        $<TARGET_FILE:irc> ${CMAKE_CURRENT_SOURCE_DIR}/cases/programs
        ${CMAKE_CURRENT_SOURCE_DIR}/cases/control/branches_differ_in_size.py
        ${CMAKE_CURRENT_SOURCE_DIR}/cases/control/tensors_change_size_in_loops.py
        --refused greedy_decode non_max_suppression)
    add_test(NAME ahead/targets COMMAND ${IRJIT_PYTHON} -B ${CMAKE_CURRENT_LIST_DIR}/check_targets.py
        $<TARGET_FILE:irc>)
    add_test(NAME ahead/views COMMAND ${IRJIT_PYTHON} -B ${CMAKE_CURRENT_LIST_DIR}/check_views.py
        $<TARGET_FILE:irc>)
    set_tests_properties(ahead/views ahead/programs ahead/targets PROPERTIES LABELS peers)
endif()
