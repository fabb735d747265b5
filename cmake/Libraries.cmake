# irjit::irjit and irjit::static, the libraries that hosts link. Both show only irjit_* names.
include(GNUInstallDirs)

add_library(irjit SHARED ${irjit_objects})
target_link_libraries(irjit PRIVATE ${irjit_binary_libraries})
# It is never unloaded: LLVM cannot be, and workers and exported tensors may still need its code.
target_link_options(irjit PRIVATE LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/exports.map
    LINKER:-z,nodelete)
set_target_properties(irjit PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

# An archive cannot hide what its members share, so the members become one first.
set(merged_object ${PROJECT_BINARY_DIR}/irjit.o)
list(TRANSFORM irjit_layers PREPEND irjit_ OUTPUT_VARIABLE layer_targets)
add_custom_command(OUTPUT ${merged_object}
    COMMAND ${CMAKE_LINKER} -r -o ${merged_object} ${irjit_objects}
    COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=irjit_* ${merged_object}
    DEPENDS ${layer_targets} ${irjit_objects} COMMAND_EXPAND_LISTS VERBATIM)
add_library(irjit_static STATIC ${merged_object})
target_link_libraries(irjit_static INTERFACE ${irjit_link_libraries})
set_target_properties(irjit_static PROPERTIES OUTPUT_NAME irjit EXPORT_NAME static LINKER_LANGUAGE C)

foreach(library irjit irjit_static)
    target_include_directories(${library} INTERFACE
        $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
        $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endforeach()
add_library(irjit::irjit ALIAS irjit)
add_library(irjit::static ALIAS irjit_static)
