# The full sweep calls libm 2^32 times for each function.
set_source_files_properties(math/test_accuracy.c PROPERTIES COMPILE_OPTIONS -O2)
