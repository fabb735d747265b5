file(GLOB random_sources CONFIGURE_DEPENDS random/*.c)
add_executable(random_programs ${random_sources})
target_include_directories(random_programs PRIVATE .)
target_link_libraries(random_programs PRIVATE irjit_internal)
target_link_options(random_programs PRIVATE
    LINKER:--wrap=LLVMCreateTargetMachine,--wrap=evaluate_operation,--wrap=reference_evaluate
    LINKER:--wrap=integer_encoding,--wrap=may_be_view)
add_test(NAME random/programs COMMAND random_programs 1 60)
# Seeds that once failed.
add_test(NAME random/masked_load_at_a_tensors_end COMMAND random_programs 200306 1 --quick)
add_test(NAME random/write_to_an_expanded_tensor COMMAND random_programs 1923 1)
add_test(NAME random/result_shape_from_the_least_int COMMAND random_programs 51388 1)
add_test(NAME random/reshape_of_no_elements COMMAND random_programs 53461 1)
add_test(NAME random/first_of_no_elements COMMAND random_programs 36088 1 --quick)
