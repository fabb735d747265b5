# Finds the libraries that irjit links.
find_package(PkgConfig REQUIRED)
pkg_check_modules(libraries REQUIRED IMPORTED_TARGET libprotobuf-c jansson libzip libxxhash)

find_program(LLVM_CONFIG NAMES llvm-config-19 llvm-config-22 REQUIRED)
function(ask_llvm variable)
    execute_process(COMMAND ${LLVM_CONFIG} ${ARGN} OUTPUT_VARIABLE answer COMMAND_ERROR_IS_FATAL ANY)
    separate_arguments(answer UNIX_COMMAND "${answer}")
    set(${variable} ${answer} PARENT_SCOPE)
endfunction()
ask_llvm(llvm_version --version)
string(REGEX MATCH "^[0-9]+" llvm_major ${llvm_version})
ask_llvm(llvm_include_dir --includedir)
ask_llvm(llvm_library --link-shared --libfiles)

# As files and not targets, so that an installed package can name them.
set(irjit_link_libraries ${libraries_LINK_LIBRARIES} ${llvm_library} pthread m)

# What the shared library and the command link. LLVM's own shared library holds every target, and
# loads Z3 and ICU.
if(IRJIT_STATIC_LLVM)
    ask_llvm(llvm_parts --link-static --libfiles --system-libs
        bitreader bitwriter passes orcjit x86codegen x86asmparser aarch64codegen aarch64asmparser
        armcodegen armasmparser webassemblycodegen webassemblyasmparser)
    # Whatever holds LLVM is installed with its licence.
    set(LLVM_LICENCE /usr/share/doc/llvm-${llvm_major}-dev/copyright CACHE FILEPATH "LLVM's licence")
    # Its static objects are never destroyed, so a thread may be compiling while another exits.
    set(irjit_binary_libraries -Wl,--gc-sections,--as-needed
        -Wl,--wrap=__cxa_atexit,--wrap=__cxa_thread_atexit_impl
        ${libraries_LINK_LIBRARIES} ${llvm_parts} -l:libstdc++.so.6 pthread m)
else()
    set(irjit_binary_libraries ${irjit_link_libraries})
endif()
