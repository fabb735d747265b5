# Python cannot load a sanitized library.
if(IRJIT_PYTHON AND NOT IRJIT_SANITIZE)
    add_test(NAME joins/against_torch
        COMMAND ${IRJIT_PYTHON} -B ${CMAKE_CURRENT_LIST_DIR}/against_torch.py $<TARGET_FILE:irc>)
    set_tests_properties(joins/against_torch PROPERTIES LABELS peers
        ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python:${CMAKE_CURRENT_SOURCE_DIR}/ahead)
endif()
