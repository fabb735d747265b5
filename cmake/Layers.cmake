# Each top folder of src/ is an object library that sees only the folders that it lists, and those
# that they list. Sets irjit_objects to the object files of them all.
set(irjit_layers)
set(irjit_objects)

function(add_layer name)
    cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "USES;GENERATED")
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${name}/*.c)
    add_library(irjit_${name} OBJECT ${sources} ${layer_GENERATED})
    set_target_properties(irjit_${name} PROPERTIES C_VISIBILITY_PRESET hidden)
    # Includes start with the folder's name, so the include path is a folder that holds just this one.
    set(view ${PROJECT_BINARY_DIR}/src/${name})
    file(MAKE_DIRECTORY ${view})
    file(CREATE_LINK ${PROJECT_SOURCE_DIR}/src/${name} ${view}/${name} SYMBOLIC)
    target_include_directories(irjit_${name} PUBLIC ${view})
    list(TRANSFORM layer_USES PREPEND irjit_)
    target_link_libraries(irjit_${name} PUBLIC ${layer_USES} PRIVATE PkgConfig::libraries)
    set(irjit_layers ${irjit_layers} ${name} PARENT_SCOPE)
    set(irjit_objects ${irjit_objects} $<TARGET_OBJECTS:irjit_${name}> PARENT_SCOPE)
endfunction()

add_layer(support)
add_layer(ir USES support)
add_layer(library USES ir GENERATED ${library_source})
add_layer(frontend USES library GENERATED ${protobuf_sources})
add_layer(transform USES frontend)
add_layer(evaluator USES transform)
add_layer(optimize USES ir)
add_layer(codegen USES optimize)
add_layer(runtime USES evaluator codegen)

target_include_directories(irjit_frontend PRIVATE ${generated})
target_include_directories(irjit_codegen SYSTEM PRIVATE ${llvm_include_dir})
target_include_directories(irjit_runtime PUBLIC include)

# Everything, with its internal names: what unit tests link.
add_library(irjit_internal STATIC ${irjit_objects})
set_target_properties(irjit_internal PROPERTIES LINKER_LANGUAGE C)
target_include_directories(irjit_internal INTERFACE include src ${generated} ${libraries_INCLUDE_DIRS})
target_include_directories(irjit_internal SYSTEM INTERFACE ${llvm_include_dir})
target_link_libraries(irjit_internal INTERFACE ${irjit_link_libraries})
