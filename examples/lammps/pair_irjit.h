// pair_style irjit CUTOFF LAYERS
// pair_coeff * * MODEL.so COLUMN...
#pragma once

#include "atom_graph.h"
#include "compiled_model.h"

#include <lammps/pair.h>

class PairIrjit : public LAMMPS_NS::Pair {
  public:
    explicit PairIrjit(LAMMPS_NS::LAMMPS *lammps);
    ~PairIrjit() override;

    void settings(int count, char **words) override;
    void coeff(int count, char **words) override;
    void init_style() override;
    double init_one(int, int) override;
    void compute(int energy_flags, int virial_flags) override;

  private:
    [[noreturn]] void refuse(const std::string &reason);
    void run_model(const AtomGraph &graph);
    void add_results(const AtomGraph &graph);

    double cutoff = 0;
    int layers = 0;
    std::unique_ptr<CompiledModel> model;
    int64_t element_count = 0;
    std::vector<int> columns; // of node_attrs, for each atom type
};
