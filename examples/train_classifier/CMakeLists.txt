cmake_minimum_required(VERSION 3.25)
project(train_classifier C)
find_package(irjit REQUIRED)

add_executable(train_classifier main.c)
target_link_libraries(train_classifier PRIVATE irjit::irjit m)
