file(GLOB random_sources CONFIGURE_DEPENDS random/*.c)
list(FILTER random_sources EXCLUDE REGEX "/main\\.c$")
add_library(random_checker OBJECT ${random_sources})
target_include_directories(random_checker PUBLIC .)
target_link_libraries(random_checker PUBLIC irjit_internal)
target_link_options(random_checker PUBLIC
    LINKER:--wrap=LLVMCreateTargetMachine,--wrap=evaluate_operation,--wrap=reference_evaluate)

add_executable(random_programs random/main.c)
target_link_libraries(random_programs PRIVATE random_checker)
add_test(NAME random/programs COMMAND random_programs 1 60)

# Programs that once failed.
file(GLOB regressions CONFIGURE_DEPENDS random/regressions/*.txt)
foreach(regression IN LISTS regressions)
    cmake_path(GET regression STEM name)
    add_test(NAME random/${name} COMMAND random_programs ${regression} --quick)
endforeach()

add_executable(planted_faults random/planted/main.c)
target_link_libraries(planted_faults PRIVATE random_checker)
target_compile_definitions(planted_faults
    PRIVATE PLANTED_FOLDER="${CMAKE_CURRENT_LIST_DIR}/planted")
target_link_options(planted_faults PRIVATE
    LINKER:--wrap=specialize,--wrap=specialize_ahead,--wrap=build_check
    LINKER:--wrap=apply_derivative_rule,--wrap=simplify_permute,--wrap=emit_elementwise
    LINKER:--wrap=executable_run)
add_test(NAME random/planted_faults COMMAND planted_faults)
