if(IRJIT_PYTHON)
    set(cases ${CMAKE_CURRENT_LIST_DIR})
    set(check_cases ${IRJIT_PYTHON} ${cases}/check.py $<TARGET_FILE:irc>
        ${cases}/control ${cases}/edges ${cases}/programs ${cases}/fields)
    add_test(NAME cases/compiled COMMAND ${check_cases})
    add_test(NAME cases/interpreted COMMAND ${check_cases} --interpret)
    set_tests_properties(cases/compiled cases/interpreted PROPERTIES LABELS peers)
endif()
