cmake_minimum_required(VERSION 3.25)
project(lmp_irjit C CXX)
find_package(MPI REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(LAMMPS REQUIRED IMPORTED_TARGET liblammps jansson)

# It links nothing of irjit: the potential is loaded at run time.
add_executable(lmp_irjit main.cpp pair_irjit.cpp atom_graph.cpp compiled_model.cpp)
target_compile_features(lmp_irjit PRIVATE cxx_std_17)
target_link_libraries(lmp_irjit PRIVATE PkgConfig::LAMMPS MPI::MPI_CXX ${CMAKE_DL_LIBS})
# Debian 12's LAMMPS names a function that its fmt no longer has, in templates that we do not use.
target_compile_definitions(lmp_irjit PRIVATE make_args_checked=make_format_args)
