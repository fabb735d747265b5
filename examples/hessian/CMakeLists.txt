cmake_minimum_required(VERSION 3.25)
project(hessian C)
find_package(irjit REQUIRED)

add_executable(hessian main.c)
target_link_libraries(hessian PRIVATE irjit::irjit m)
