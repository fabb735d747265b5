# These use the Python package as tests/python lays it out.
if(IRJIT_PYTHON AND NOT IRJIT_SANITIZE)
    set(against_torch ${IRJIT_PYTHON} -B ${CMAKE_CURRENT_LIST_DIR}/against_torch.py)
    add_test(NAME gradients/compiled COMMAND ${against_torch} --random 0 8)
    add_test(NAME gradients/interpreted COMMAND ${against_torch} --interpret --random 8 100)
    add_test(NAME gradients/transforms
        COMMAND ${IRJIT_PYTHON} -B ${CMAKE_CURRENT_LIST_DIR}/test_transforms.py)
    add_test(NAME gradients/long_attention
        COMMAND ${IRJIT_PYTHON} -B ${CMAKE_CURRENT_LIST_DIR}/test_long_attention.py)
    set_tests_properties(gradients/compiled gradients/interpreted gradients/transforms
        gradients/long_attention PROPERTIES
        LABELS peers ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python;IRJIT_CACHE_DIR=")
endif()
