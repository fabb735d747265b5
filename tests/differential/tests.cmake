# Python cannot load a sanitized library.
if(IRJIT_PYTHON AND NOT IRJIT_SANITIZE)
    add_test(NAME differential/against_eager COMMAND ${IRJIT_PYTHON} -B
        ${CMAKE_CURRENT_LIST_DIR}/against_eager.py 0 200 --compile-every 2 --shrink 0)
    set_tests_properties(differential/against_eager PROPERTIES LABELS peers
        ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python)
endif()
