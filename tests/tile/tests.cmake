# For scripts/test-wide.
add_library(wide_host MODULE EXCLUDE_FROM_ALL tile/emulation.c tile/preload/wide_host.c)
target_include_directories(wide_host PRIVATE .)
target_include_directories(wide_host SYSTEM PRIVATE ${llvm_include_dir})
target_link_libraries(wide_host PRIVATE ${llvm_library})
