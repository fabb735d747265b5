# A locale with a decimal comma. localedef exits with 1 for the categories that it leaves out.
set(locales ${CMAKE_CURRENT_BINARY_DIR}/locales)
file(MAKE_DIRECTORY ${locales})
execute_process(COMMAND localedef --quiet -c -i ${CMAKE_CURRENT_LIST_DIR}/comma.locale ${locales}/comma)
target_compile_definitions(test_embedding PRIVATE LOCALE_FOLDER="${locales}")

target_compile_definitions(test_irc PRIVATE IRC_PATH="$<TARGET_FILE:irc>")
add_dependencies(test_irc irc)

enable_language(CXX)
set(examples ${PROJECT_SOURCE_DIR}/examples)
function(test_example name source printed)
    add_executable(${name} ${examples}/${name}/${source})
    target_link_libraries(${name} PRIVATE irjit::irjit)
    add_test(NAME api/${name} COMMAND ${name} ${ARGN})
    set_tests_properties(api/${name} PROPERTIES
        PASS_REGULAR_EXPRESSION "^${printed}\n$" ENVIRONMENT IRJIT_CACHE_DIR=)
endfunction()

test_example(c_host main.c "sides: 3 4 5")
test_example(cpp_host main.cpp "sums: 6 14 36")
target_compile_features(cpp_host PRIVATE cxx_std_17)
# e^3, and then 1 + e + 5 + 5
test_example(clamp_layer main.c "hidden reaches 20.09\nthe result starts with 13.72"
    ${examples}/clamp_layer/network.py hidden 5)

# Another LLVM, whose names come first in the process. A sanitizer's run time must itself be first.
find_library(OTHER_LLVM NAMES libLLVM-14.so.1 libLLVM-15.so.1 libLLVM-16.so.1 libLLVM-17.so.1)
if(OTHER_LLVM AND NOT IRJIT_SANITIZE)
    add_test(NAME api/beside_another_llvm COMMAND c_host)
    set_tests_properties(api/beside_another_llvm PROPERTIES
        PASS_REGULAR_EXPRESSION "^sides: 3 4 5\n$"
        ENVIRONMENT "IRJIT_CACHE_DIR=;LD_PRELOAD=${OTHER_LLVM}")
endif()
