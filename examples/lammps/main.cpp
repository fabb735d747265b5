// LAMMPS's own command, with the pair style irjit added. It needs no PLUGIN package.
#include "pair_irjit.h"

#include <lammps/force.h>
#include <lammps/input.h>
#include <lammps/lammps.h>
#include <mpi.h>

#include <iostream>

int main(int count, char **words) {
    using namespace LAMMPS_NS;
    MPI_Init(&count, &words);
    try {
        LAMMPS lammps(count, words, MPI_COMM_WORLD);
        (*lammps.force->pair_map)["irjit"] = [](LAMMPS *owner) -> Pair * {
            return new PairIrjit(owner);
        };
        lammps.input->file();
    } catch (const std::exception &failure) {
        std::cerr << failure.what() << '\n';
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    MPI_Finalize();
}
