// The part of the system that the energy of one rank's atoms depends on.
#pragma once

#include <lammps/atom.h>

#include <array>
#include <cstdint>
#include <vector>

// Periodic images of an atom share one node, so a small box costs no more than it must. The rank's
// own atoms are the first nodes.
struct AtomGraph {
    std::vector<int> atoms; // for each node, LAMMPS's index of the image that stands for it
    std::vector<int64_t> senders, receivers;
    std::vector<std::array<double, 3>> shifts; // the sender's node less the image that is near
};

// The atoms must include the ghosts within layers * cutoff.
AtomGraph build_atom_graph(const LAMMPS_NS::Atom &atom, double cutoff, int layers);
