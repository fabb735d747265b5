cmake_minimum_required(VERSION 3.25)
project(c_host C)
find_package(irjit REQUIRED)

add_executable(c_host main.c)
target_link_libraries(c_host PRIVATE irjit::irjit)
