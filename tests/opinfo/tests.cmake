# Seeded samples of each operator. A sanitized library cannot be loaded into a plain Python.
if(IRJIT_PYTHON AND NOT IRJIT_SANITIZE)
    add_test(NAME opinfo/slice COMMAND ${IRJIT_PYTHON} -B ${CMAKE_CURRENT_LIST_DIR}/check.py
        $<TARGET_FILE:irjit> --interpret --most 1 --suites plain positional expressions)
    add_test(NAME opinfo/edges COMMAND ${IRJIT_PYTHON} -B ${CMAKE_CURRENT_LIST_DIR}/check.py
        $<TARGET_FILE:irjit> --interpret --most 10 --suites edges --all-listed)
    add_test(NAME opinfo/listed COMMAND ${IRJIT_PYTHON} -B ${CMAKE_CURRENT_LIST_DIR}/listed.py
        $<TARGET_FILE:irc>)
    add_test(NAME opinfo/layouts
        COMMAND ${IRJIT_PYTHON} -B ${CMAKE_CURRENT_LIST_DIR}/layouts.py --brief)
    set_tests_properties(opinfo/layouts PROPERTIES
        LABELS peers ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python)
    set_tests_properties(opinfo/slice opinfo/edges opinfo/listed PROPERTIES LABELS peers)
endif()
