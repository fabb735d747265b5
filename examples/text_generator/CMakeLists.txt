cmake_minimum_required(VERSION 3.25)
project(text_generator C)
find_package(irjit REQUIRED)

add_executable(text_generator main.c generator.c tokenizer.c)
target_link_libraries(text_generator PRIVATE irjit::irjit jansson)
