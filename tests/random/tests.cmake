file(GLOB random_sources CONFIGURE_DEPENDS random/*.c)
add_executable(random_programs ${random_sources})
target_include_directories(random_programs PRIVATE .)
target_link_libraries(random_programs PRIVATE irjit_internal)
target_link_options(random_programs PRIVATE
    LINKER:--wrap=LLVMCreateTargetMachine,--wrap=evaluate_operation,--wrap=reference_evaluate)
add_test(NAME random/programs COMMAND random_programs 1 60)
