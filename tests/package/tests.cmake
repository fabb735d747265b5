option(IRJIT_TEST_FETCH "Test FetchContent and pip, which build the committed sources once more" OFF)

# A sanitized library is not one that anybody installs.
if(IRJIT_INSTALL AND NOT IRJIT_SANITIZE)
    set(check ${CMAKE_CURRENT_LIST_DIR}/check)
    add_test(NAME package/deb COMMAND ${check} deb ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
    set_tests_properties(package/deb PROPERTIES FIXTURES_SETUP package)
    foreach(step find_package pkg_config compiled_model fortran_forces mpi_training
            hessian train_classifier wrapped lammps universal)
        add_test(NAME package/${step}
            COMMAND ${check} ${step} ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
        set_tests_properties(package/${step} PROPERTIES FIXTURES_REQUIRED package)
    endforeach()
    if(IRJIT_TEST_FETCH)
        foreach(step fetch wheel)
            add_test(NAME package/${step}
                COMMAND ${check} ${step} ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
        endforeach()
    endif()
endif()
