# A static library for both of macOS's architectures, built on Linux.
cmake_minimum_required(VERSION 3.25)
project(universal C)
find_package(irjit REQUIRED)

irjit_add_model(squares ../consumer/squares.py SHAPES x=f64[n])
