cmake_minimum_required(VERSION 3.25)
project(cpp_host CXX)
find_package(irjit REQUIRED)

add_executable(cpp_host main.cpp)
target_link_libraries(cpp_host PRIVATE irjit::irjit)
target_compile_features(cpp_host PRIVATE cxx_std_17)
