cmake_minimum_required(VERSION 3.25)
project(fortran_forces Fortran)
find_package(irjit REQUIRED)

add_executable(fortran_forces main.f90)
irjit_add_model(fortran_forces potential.py SHAPES positions=f64[points,3])
