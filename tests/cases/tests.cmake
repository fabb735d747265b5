if(IRJIT_PYTHON)
    set(cases ${CMAKE_CURRENT_LIST_DIR})
    set(check_cases ${IRJIT_PYTHON} ${cases}/check.py $<TARGET_FILE:irc>
        ${cases}/control ${cases}/edges ${cases}/programs ${cases}/fields)
    add_test(NAME cases/compiled COMMAND ${check_cases})
    add_test(NAME cases/interpreted COMMAND ${check_cases} --interpret)
    set_tests_properties(cases/compiled cases/interpreted PROPERTIES LABELS peers)
endif()
# Python cannot load a sanitized library.
if(IRJIT_PYTHON AND NOT IRJIT_SANITIZE)
    add_test(NAME cases/resized COMMAND ${IRJIT_PYTHON} -B ${cases}/resize.py ${cases}/control)
    set_tests_properties(cases/resized PROPERTIES
        LABELS peers ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python)
endif()
