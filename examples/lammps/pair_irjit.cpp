// A pair style for potentials that take and give what MACE's file for LAMMPS does.
#include "pair_irjit.h"

#include <lammps/domain.h>
#include <lammps/error.h>
#include <lammps/force.h>
#include <lammps/memory.h>

#include <cmath>
#include <stdexcept>

using namespace LAMMPS_NS;

PairIrjit::PairIrjit(LAMMPS *lammps) : Pair(lammps) {
    single_enable = 0;
    restartinfo = 0;
    one_coeff = 1;
    manybody_flag = 1;
    no_virial_fdotr_compute = 1; // images share a node, so force times position is not the virial
}

PairIrjit::~PairIrjit() {
    if (allocated) {
        memory->destroy(setflag);
        memory->destroy(cutsq);
    }
}

void PairIrjit::refuse(const std::string &reason) {
    error->all(FLERR, reason);
}

void PairIrjit::settings(int count, char **words) {
    if (count == 2) {
        cutoff = utils::numeric(FLERR, words[0], false, lmp);
        layers = utils::inumeric(FLERR, words[1], false, lmp);
    }
    if (count != 2 || cutoff <= 0 || layers < 1)
        refuse("pair_style irjit takes the model's cutoff and its number of layers");
}

void PairIrjit::coeff(int count, char **words) {
    int types = atom->ntypes;
    if (count != 3 + types)
        refuse("pair_coeff takes * *, the model's .so, and a column for each atom type");
    try {
        model = std::make_unique<CompiledModel>(words[2]);
        element_count = model->fixed_size("node_attrs", 1);
    } catch (const std::runtime_error &failure) {
        error->one(FLERR, std::string(words[2]) + ": " + failure.what());
    }
    if (!allocated) {
        memory->create(setflag, types + 1, types + 1, "pair:setflag");
        memory->create(cutsq, types + 1, types + 1, "pair:cutsq");
        allocated = 1;
    }
    columns.assign(types + 1, 0);
    for (int type = 1; type <= types; type++) {
        columns[type] = utils::inumeric(FLERR, words[2 + type], false, lmp);
        if (columns[type] < 0 || columns[type] >= element_count)
            refuse(std::string("the model has no element in column ") + words[2 + type]);
        for (int other = type; other <= types; other++)
            setflag[type][other] = 1;
    }
}

void PairIrjit::init_style() {
    if (!force->newton_pair || !atom->tag_enable)
        refuse("pair_style irjit needs newton on, and atom IDs");
}

// LAMMPS keeps ghosts up to this distance.
double PairIrjit::init_one(int, int) {
    return layers * cutoff;
}

void PairIrjit::run_model(const AtomGraph &graph) {
    auto nodes = static_cast<int64_t>(graph.atoms.size());
    auto edges = static_cast<int64_t>(graph.senders.size());
    std::vector<double> positions, elements(nodes * element_count), is_local(nodes);
    for (int64_t node = 0; node < nodes; node++) {
        int i = graph.atoms[node];
        positions.insert(positions.end(), atom->x[i], atom->x[i] + 3);
        elements[node * element_count + columns[atom->type[i]]] = 1;
        is_local[node] = i < atom->nlocal;
    }
    std::vector<int64_t> edge_index = graph.senders;
    edge_index.insert(edge_index.end(), graph.receivers.begin(), graph.receivers.end());

    const double *h = domain->h, *inverse = domain->h_inv;
    const double cell[] = {h[0], 0, 0, h[5], h[1], 0, h[4], h[3], h[2]};
    std::vector<std::array<double, 3>> unit_shifts;
    unit_shifts.reserve(edges);
    for (const auto &[x, y, z] : graph.shifts)
        unit_shifts.push_back({std::round(inverse[0] * x + inverse[5] * y + inverse[4] * z),
                               std::round(inverse[1] * y + inverse[3] * z),
                               std::round(inverse[2] * z)});
    const std::vector<int64_t> batch(nodes), bounds{0, nodes};
    model->run({
        {"positions", {"f64", {nodes, 3}, positions.data()}},
        {"node_attrs", {"f64", {nodes, element_count}, elements.data()}},
        {"edge_index", {"i64", {2, edges}, edge_index.data()}},
        {"shifts", {"f64", {edges, 3}, graph.shifts.data()}},
        {"unit_shifts", {"f64", {edges, 3}, unit_shifts.data()}},
        {"cell", {"f64", {3, 3}, cell}},
        {"batch", {"i64", {nodes}, batch.data()}},
        {"ptr", {"i64", {2}, bounds.data()}},
        {"local_or_ghost", {"f64", {nodes}, is_local.data()}},
    });
}

// LAMMPS sends the force on a ghost to the rank that owns the atom.
void PairIrjit::add_results(const AtomGraph &graph) {
    size_t nodes = graph.atoms.size();
    const double *forces = model->output("forces", 3 * nodes);
    for (size_t node = 0; node < nodes; node++)
        for (int axis = 0; axis < 3; axis++)
            atom->f[graph.atoms[node]][axis] += forces[3 * node + axis];

    const double *energies = model->output("node_energy", nodes);
    for (int i = 0; i < atom->nlocal; i++) {
        if (eflag_global)
            eng_vdwl += energies[i];
        if (eflag_atom)
            eatom[i] += energies[i];
    }
    if (vflag_global) {
        const double *virials = model->output("virials", 9);
        const int places[] = {0, 4, 8, 1, 2, 5}; // xx, yy, zz, xy, xz, yz
        for (int k = 0; k < 6; k++)
            virial[k] += virials[places[k]];
    }
}

void PairIrjit::compute(int energy_flags, int virial_flags) {
    ev_init(energy_flags, virial_flags);
    if (vflag_atom)
        refuse("pair_style irjit has no virial for each atom");
    if (atom->nlocal == 0)
        return;
    try {
        AtomGraph graph = build_atom_graph(*atom, cutoff, layers);
        run_model(graph);
        add_results(graph);
    } catch (const std::runtime_error &failure) {
        error->one(FLERR, std::string(failure.what()));
    }
}
