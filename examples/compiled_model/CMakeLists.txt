cmake_minimum_required(VERSION 3.25)
project(compiled_model C)
find_package(irjit REQUIRED)

add_executable(compiled_model main.c)
irjit_add_model(compiled_model smoother.py SHAPES block=f32[length] state=f32[1])

add_executable(streams streams.c)
irjit_add_model(streams echo.py SHAPES block=f32[length] past=f32[3] STATE past=recent)
