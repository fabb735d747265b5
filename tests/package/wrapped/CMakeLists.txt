# A script that loads a model, with its own weights in two files.
cmake_minimum_required(VERSION 3.25)
project(wrapped C)
find_package(irjit 0.1 REQUIRED)

irjit_add_model(wrapped wrapped.py WEIGHTS a.safetensors b.safetensors CPU baseline)
add_executable(host host.c)
target_link_libraries(host PRIVATE wrapped)
