# A locale with a decimal comma, built here so that the machine needs none. localedef exits with 1
# to warn of the categories that the definition leaves out.
set(locales ${CMAKE_CURRENT_BINARY_DIR}/locales)
file(MAKE_DIRECTORY ${locales})
execute_process(COMMAND localedef --force -i ${CMAKE_CURRENT_LIST_DIR}/comma.locale ${locales}/comma
    ERROR_QUIET)
target_compile_definitions(script_helpers PUBLIC LOCALES_FOLDER="${locales}")

if(IRJIT_PYTHON)
    add_test(NAME script/in_python COMMAND ${IRJIT_PYTHON} -B ${CMAKE_CURRENT_LIST_DIR}/in_python.py)
    add_test(NAME script/against_python
        COMMAND ${IRJIT_PYTHON} -B ${CMAKE_CURRENT_LIST_DIR}/against_python.py $<TARGET_FILE:irc>)
    set_tests_properties(script/in_python script/against_python PROPERTIES LABELS peers)
endif()
