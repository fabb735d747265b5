if(IRJIT_PYTHON)
    set(check ${IRJIT_PYTHON} -B ${CMAKE_CURRENT_LIST_DIR}/check.py $<TARGET_FILE:irc>)
    add_test(NAME torch/modules COMMAND ${check})
    add_test(NAME torch/scripts
        COMMAND ${check} ${CMAKE_CURRENT_SOURCE_DIR}/cases/programs --interpret)
    set_tests_properties(torch/modules torch/scripts PROPERTIES LABELS peers SKIP_RETURN_CODE 77)
endif()
# Python cannot load a sanitized library.
if(IRJIT_PYTHON AND NOT IRJIT_SANITIZE)
    add_test(NAME torch/archives
        COMMAND ${IRJIT_PYTHON} -B -m unittest discover -s ${CMAKE_CURRENT_LIST_DIR})
    set_tests_properties(torch/archives PROPERTIES
        LABELS peers
        ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python;IRC=$<TARGET_FILE:irc>;IRJIT_CACHE_DIR=")
endif()
