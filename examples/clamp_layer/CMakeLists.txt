cmake_minimum_required(VERSION 3.25)
project(clamp_layer C)
find_package(irjit REQUIRED)

add_executable(clamp_layer main.c)
target_link_libraries(clamp_layer PRIVATE irjit::irjit)
