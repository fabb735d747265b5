if(IRJIT_PYTHON AND NOT IRJIT_SANITIZE)
    add_test(NAME structure/layers COMMAND ${IRJIT_PYTHON} -B ${CMAKE_CURRENT_LIST_DIR}/check_layers.py
        ${PROJECT_SOURCE_DIR}/src "${irjit_layers}" "${irjit_objects}")
endif()
