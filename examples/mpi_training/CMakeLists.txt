cmake_minimum_required(VERSION 3.25)
project(mpi_training C)
find_package(irjit REQUIRED)
find_package(MPI REQUIRED)

add_executable(mpi_training main.c)
target_link_libraries(mpi_training PRIVATE MPI::MPI_C)
irjit_add_model(mpi_training loss.py GRAD weights
    SHAPES x=f64[samples] y=f64[samples] weights=f64[3,8])
