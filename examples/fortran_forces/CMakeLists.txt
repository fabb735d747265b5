cmake_minimum_required(VERSION 3.25)
project(fortran_forces Fortran)
find_package(irjit REQUIRED)

# Through the generated module, which checks shapes and owns the workspace.
add_executable(fortran_module with_module.f90)
irjit_add_model(fortran_module potential.py SHAPES positions=f64[points,3] FORTRAN)

# Straight through the object's C interface.
add_executable(fortran_forces main.f90)
irjit_add_model(fortran_forces potential.py SHAPES positions=f64[points,3])

# The same potential through the JIT, which reads the script when the program runs.
irjit_add_fortran_module(jit)
add_executable(fortran_jit jit.f90)
target_link_libraries(fortran_jit PRIVATE jit)
