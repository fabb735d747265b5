# A project that knows irjit only as a package or, given SOURCE_URL, as a git repository.
cmake_minimum_required(VERSION 3.25)
project(consumer C)
if(SOURCE_URL)
    include(FetchContent)
    FetchContent_Declare(irjit GIT_REPOSITORY ${SOURCE_URL} GIT_TAG ${SOURCE_TAG})
    FetchContent_MakeAvailable(irjit)
else()
    find_package(irjit 0.1 REQUIRED)
endif()

add_executable(shared_host jit_host.c)
target_link_libraries(shared_host PRIVATE irjit::irjit)
add_executable(static_host jit_host.c)
target_link_libraries(static_host PRIVATE irjit::static)

irjit_add_model(squares squares.py SHAPES x=f32[count] CPU baseline JACOBIAN x OBJECTIVE output_0)
add_executable(compiled_host compiled_host.c)
target_link_libraries(compiled_host PRIVATE squares)
