# What irjit_add_model must know of the toolchain that a project builds with.

# Sets `result` to the triples to compile a model for: none for this machine, and several for a
# universal build on Apple's systems.
function(_irjit_triples result)
    string(TOLOWER "${CMAKE_SYSTEM_PROCESSOR}" machine)
    if(APPLE)
        set(system macos${CMAKE_OSX_DEPLOYMENT_TARGET})
        if(CMAKE_SYSTEM_NAME STREQUAL iOS)
            set(system ios${CMAKE_OSX_DEPLOYMENT_TARGET})
            if(CMAKE_OSX_SYSROOT MATCHES "[Ss]imulator")
                string(APPEND system -simulator)
            endif()
        endif()
        if(CMAKE_OSX_ARCHITECTURES)
            set(machine ${CMAKE_OSX_ARCHITECTURES})
        endif()
        list(TRANSFORM machine APPEND -apple-${system} OUTPUT_VARIABLE triples)
    elseif(NOT CMAKE_CROSSCOMPILING)
        set(triples "")
    elseif(EMSCRIPTEN)
        set(triples wasm32-emscripten)
    elseif(CMAKE_SYSTEM_NAME MATCHES "^Generic" AND machine MATCHES "^(arm$|armv[78].*m|cortex-m|thumb)")
        set(triples thumbv7em-none-eabihf)
    elseif(CMAKE_C_COMPILER_TARGET)
        set(triples ${CMAKE_C_COMPILER_TARGET})
    elseif(CMAKE_CXX_COMPILER_TARGET)
        set(triples ${CMAKE_CXX_COMPILER_TARGET})
    elseif(MSVC)
        set(triples ${machine}-pc-windows-msvc)
    elseif(WIN32)
        set(triples ${machine}-w64-mingw32)
    elseif(CMAKE_SYSTEM_NAME STREQUAL WASI)
        set(triples wasm32-wasi)
    elseif(CMAKE_SYSTEM_NAME MATCHES "^Generic")
        set(triples ${machine}-none-elf)
    else()
        string(TOLOWER ${machine}-${CMAKE_SYSTEM_NAME} triples)
        string(REGEX REPLACE "^(arm(v7[al]?|hf)?-linux)$" "\\1-gnueabihf" triples ${triples})
    endif()
    set(${result} ${triples} PARENT_SCOPE)
endfunction()

# Adds the rule that writes <folder>/<name>.o and its header. The rest are irc's arguments.
function(_irjit_compile folder name files depends)
    file(MAKE_DIRECTORY ${folder})
    list(TRANSFORM files PREPEND ${folder}/)
    add_custom_command(OUTPUT ${files}
        COMMAND irjit::irc compile ${ARGN} -o ${folder}/${name}.o --depfile ${folder}/${name}.d
        DEPFILE ${folder}/${name}.d
        DEPENDS irjit::irc ${depends}
        COMMENT "Compiling the model ${name}" VERBATIM)
endfunction()

# The same for several of Apple's architectures, which lipo joins. Their headers differ in the
# sizes of memory, so the header picks one of them.
function(_irjit_compile_universal folder name triples depends)
    find_program(IRJIT_LIPO NAMES lipo llvm-lipo llvm-lipo-22 llvm-lipo-19 REQUIRED
        NO_CMAKE_FIND_ROOT_PATH)
    foreach(triple IN LISTS triples)
        string(REGEX MATCH "^[^-]+" machine ${triple})
        _irjit_compile(${folder}/${machine} ${name} "${name}.o;${name}.h" "${depends}"
            ${ARGN} --target ${triple})
        list(APPEND objects ${folder}/${machine}/${name}.o)
        string(APPEND header "#ifdef __${machine}__\n#include \"${machine}/${name}.h\"\n#endif\n")
    endforeach()
    file(CONFIGURE OUTPUT ${folder}/${name}.in CONTENT "${header}")
    add_custom_command(OUTPUT ${folder}/${name}.o ${folder}/${name}.h
        COMMAND ${IRJIT_LIPO} -create ${objects} -output ${folder}/${name}.o
        COMMAND ${CMAKE_COMMAND} -E copy ${folder}/${name}.in ${folder}/${name}.h
        DEPENDS ${objects} VERBATIM)
endfunction()
