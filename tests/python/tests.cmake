# The package as a wheel lays it out, made of links. Python cannot load a sanitized library.
if(IRJIT_PYTHON AND NOT IRJIT_SANITIZE)
    set(site ${PROJECT_BINARY_DIR}/python)
    file(MAKE_DIRECTORY ${site}/irjit)
    file(GLOB modules CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/python/irjit/*.py)
    foreach(module IN LISTS modules ITEMS ${PROJECT_BINARY_DIR}/libirjit.so)
        cmake_path(GET module FILENAME name)
        file(CREATE_LINK ${module} ${site}/irjit/${name} SYMBOLIC)
    endforeach()
    add_test(NAME python/package
        COMMAND ${IRJIT_PYTHON} -B -m unittest discover -s ${CMAKE_CURRENT_LIST_DIR})
    add_test(NAME python/compositions
        COMMAND ${IRJIT_PYTHON} -B ${CMAKE_CURRENT_LIST_DIR}/compositions.py 0 40)
    set_tests_properties(python/package python/compositions PROPERTIES
        LABELS peers ENVIRONMENT "PYTHONPATH=${site};IRJIT_CACHE_DIR=")
endif()
