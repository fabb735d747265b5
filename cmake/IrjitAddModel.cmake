# irjit_add_model(<target> <model> [NAME <prefix>] [FUNCTION <name>] [CPU <name>]
#                 [WEIGHTS <file>...] [SHAPES <name=type>...] [GRAD <name>...]
#                 [STATE <input=output>...] [OPTIONS <argument>...] [DEPENDS <file>...] [FORTRAN])
#
# Compiles a model as part of the build. If <target> exists, the model is linked into it; otherwise
# <target> becomes a static library of the model. Either way its sources can include <prefix>.h. The
# prefix is, unless given, a new library's name, or else the model file's stem. With FORTRAN,
# they can also use the Fortran module <prefix>.
function(irjit_add_model target model)
    cmake_parse_arguments(PARSE_ARGV 2 given
        "FORTRAN" "NAME;FUNCTION;CPU" "WEIGHTS;SHAPES;STATE;GRAD;OPTIONS;DEPENDS")
    if(given_UNPARSED_ARGUMENTS)
        message(FATAL_ERROR "irjit_add_model: unknown arguments: ${given_UNPARSED_ARGUMENTS}")
    endif()
    cmake_path(ABSOLUTE_PATH model NORMALIZE)
    if(given_NAME)
        set(name ${given_NAME})
    elseif(TARGET ${target})
        cmake_path(GET model STEM name)
    else()
        set(name ${target})
    endif()
    string(MAKE_C_IDENTIFIER ${name} name)

    set(options --name ${name})
    if(given_FUNCTION)
        list(APPEND options --function ${given_FUNCTION})
    endif()
    if(given_CPU)
        list(APPEND options --cpu ${given_CPU})
    endif()
    if(CMAKE_CROSSCOMPILING)
        list(APPEND options --target ${CMAKE_SYSTEM_PROCESSOR}-linux-gnu)
    endif()
    foreach(file IN LISTS given_WEIGHTS)
        cmake_path(ABSOLUTE_PATH file NORMALIZE)
        list(APPEND options --weights ${file})
        list(APPEND given_DEPENDS ${file})
    endforeach()
    foreach(shape IN LISTS given_SHAPES)
        list(APPEND options --shape ${shape})
    endforeach()
    foreach(tie IN LISTS given_STATE)
        list(APPEND options --state ${tie})
    endforeach()
    if(given_GRAD)
        list(JOIN given_GRAD "," names)
        list(APPEND options --grad ${names})
    endif()

    set(folder ${CMAKE_CURRENT_BINARY_DIR}/${target}.models)
    set(files ${folder}/${name}.o ${folder}/${name}.h)
    if(given_FORTRAN)
        if(NOT CMAKE_Fortran_COMPILER_LOADED)
            message(FATAL_ERROR "irjit_add_model: FORTRAN needs enable_language(Fortran)")
        endif()
        list(APPEND options --fortran)
        list(APPEND files ${folder}/${name}.f90)
    endif()
    file(MAKE_DIRECTORY ${folder})
    add_custom_command(OUTPUT ${files}
        COMMAND irjit::irc compile ${model} -o ${folder}/${name}.o ${options} ${given_OPTIONS}
            --depfile ${folder}/${name}.d
        DEPFILE ${folder}/${name}.d
        DEPENDS irjit::irc ${model} ${given_DEPENDS}
        COMMENT "Compiling the model ${name}" VERBATIM)

    if(NOT TARGET ${target})
        add_library(${target} STATIC)
        get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
        list(FILTER languages INCLUDE REGEX "^(C|CXX|Fortran)$")
        list(GET languages 0 language)
        set_target_properties(${target} PROPERTIES LINKER_LANGUAGE ${language})
        set_target_properties(${target} PROPERTIES Fortran_MODULE_DIRECTORY ${folder})
    endif()
    target_sources(${target} PRIVATE ${files})
    target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${folder}>)
    # As properties, since target_link_libraries would fix the signature that the caller must use.
    set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES m)
    set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES m)
endfunction()

# irjit_add_fortran_module(<target>)
#
# Makes <target> a static library of the JIT's Fortran module, `irjit`. The module is installed as
# source, since each compiler has its own format for a compiled one.
function(irjit_add_fortran_module target)
    get_target_property(folders irjit::irjit INTERFACE_INCLUDE_DIRECTORIES)
    string(REGEX REPLACE "\\$<BUILD_INTERFACE:([^>]*)>" "\\1" folders "${folders}")
    list(GET folders 0 headers)
    set(folder ${CMAKE_CURRENT_BINARY_DIR}/${target}.modules)
    add_library(${target} STATIC ${headers}/irjit.f90)
    set_target_properties(${target} PROPERTIES Fortran_MODULE_DIRECTORY ${folder})
    target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${folder}>)
    target_link_libraries(${target} PUBLIC irjit::irjit)
endfunction()
