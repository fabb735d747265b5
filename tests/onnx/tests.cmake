# ONNX's own tests: all of them in one process, and a slice through irc.
if(IRJIT_PYTHON)
    set(backend ${IRJIT_PYTHON} -B ${CMAKE_CURRENT_LIST_DIR}/backend.py $<TARGET_FILE:irc>)
    add_test(NAME onnx/node_irc COMMAND ${backend} --jobs 1 --every 23)
    add_test(NAME onnx/operator_table COMMAND ${IRJIT_PYTHON} -B
        ${PROJECT_SOURCE_DIR}/scripts/onnx_operators.py $<TARGET_FILE:irc> --check)
    add_executable(text_generator ${PROJECT_SOURCE_DIR}/examples/text_generator/main.c
        ${PROJECT_SOURCE_DIR}/examples/text_generator/generator.c
        ${PROJECT_SOURCE_DIR}/examples/text_generator/tokenizer.c)
    target_link_libraries(text_generator PRIVATE irjit jansson)
    add_test(NAME onnx/programs COMMAND ${IRJIT_PYTHON} -B ${CMAKE_CURRENT_LIST_DIR}/programs.py
        $<TARGET_FILE:irc> $<TARGET_FILE:text_generator>)
    set_tests_properties(onnx/node_irc onnx/operator_table onnx/programs PROPERTIES LABELS peers)
endif()
# Python cannot load a sanitized library.
if(IRJIT_PYTHON AND NOT IRJIT_SANITIZE)
    add_test(NAME onnx/node_interpreted COMMAND ${backend} --in-process --interpret)
    add_test(NAME onnx/node_compiled COMMAND ${backend} --in-process)
    add_test(NAME onnx/against_runtime
        COMMAND ${IRJIT_PYTHON} -B ${CMAKE_CURRENT_LIST_DIR}/against_runtime.py)
    add_test(NAME onnx/schemas COMMAND ${IRJIT_PYTHON} -B ${CMAKE_CURRENT_LIST_DIR}/schemas.py)
    add_test(NAME onnx/classical COMMAND ${IRJIT_PYTHON} -B ${CMAKE_CURRENT_LIST_DIR}/classical.py)
    set_tests_properties(onnx/node_interpreted onnx/node_compiled onnx/against_runtime onnx/schemas
        onnx/classical PROPERTIES LABELS peers ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python)
endif()
