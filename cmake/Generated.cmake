# Sets protobuf_sources, and library_source, which holds the operator library as C strings.
set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
set(protobuf_sources)

find_program(PROTOC_C protoc-c REQUIRED)
file(GLOB_RECURSE schemas CONFIGURE_DEPENDS src/*.proto)
foreach(schema IN LISTS schemas)
    cmake_path(GET schema STEM name)
    cmake_path(GET schema PARENT_PATH folder)
    add_custom_command(OUTPUT ${generated}/${name}.pb-c.c ${generated}/${name}.pb-c.h
        COMMAND ${PROTOC_C} --proto_path=${folder} --c_out=${generated} ${schema}
        DEPENDS ${schema} VERBATIM)
    list(APPEND protobuf_sources ${generated}/${name}.pb-c.c)
endforeach()

set(library_folder ${PROJECT_SOURCE_DIR}/src/library)
file(GLOB_RECURSE library_files CONFIGURE_DEPENDS ${library_folder}/*.py)
add_custom_command(OUTPUT ${generated}/library_files.c
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${library_folder} -DOUTPUT=${generated}/library_files.c
        -P ${PROJECT_SOURCE_DIR}/cmake/EmbedLibrary.cmake
    DEPENDS ${library_files} ${PROJECT_SOURCE_DIR}/cmake/EmbedLibrary.cmake VERBATIM)
set(library_source ${generated}/library_files.c)
