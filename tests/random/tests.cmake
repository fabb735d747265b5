file(GLOB random_sources CONFIGURE_DEPENDS random/*.c)
add_executable(random_programs ${random_sources})
target_include_directories(random_programs PRIVATE .)
target_link_libraries(random_programs PRIVATE irjit_internal)
target_link_options(random_programs PRIVATE
    LINKER:--wrap=LLVMCreateTargetMachine,--wrap=evaluate_operation,--wrap=reference_evaluate
    LINKER:--wrap=integer_encoding)
add_test(NAME random/programs COMMAND random_programs 1 60)
# A masked load at a tensor's end, and a write to an expanded tensor of symbolic size.
add_test(NAME random/masked_load COMMAND random_programs 200306 1 --quick)
add_test(NAME random/shared_write COMMAND random_programs 1923 1)
