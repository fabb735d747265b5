// Finds pairs with bins. LAMMPS's own lists would serve, but not all its packages install the
// header that asks for the neighbours of ghosts.
#include "atom_graph.h"

#include <cmath>
#include <map>
#include <unordered_map>

namespace {

class Bins {
  public:
    Bins(double *const *positions, int count, double cutoff) : x(positions), cutoff(cutoff) {
        for (int i = 0; i < count; i++)
            bins[bin_of(i)].push_back(i);
    }

    std::vector<int> neighbours(int i) const {
        std::vector<int> found;
        Bin centre = bin_of(i);
        for (int k = 0; k < 27; k++) {
            auto bin = bins.find(
                {centre[0] + k / 9 - 1, centre[1] + k / 3 % 3 - 1, centre[2] + k % 3 - 1});
            if (bin == bins.end())
                continue;
            for (int j : bin->second)
                if (j != i && squared_distance(i, j) < cutoff * cutoff)
                    found.push_back(j);
        }
        return found;
    }

  private:
    using Bin = std::array<int64_t, 3>;

    Bin bin_of(int i) const {
        Bin bin;
        for (int axis = 0; axis < 3; axis++)
            bin[axis] = std::llround(std::floor(x[i][axis] / cutoff));
        return bin;
    }

    double squared_distance(int i, int j) const {
        double sum = 0;
        for (int axis = 0; axis < 3; axis++)
            sum += (x[i][axis] - x[j][axis]) * (x[i][axis] - x[j][axis]);
        return sum;
    }

    double *const *x;
    double cutoff;
    std::map<Bin, std::vector<int>> bins;
};

} // namespace

AtomGraph build_atom_graph(const LAMMPS_NS::Atom &atom, double cutoff, int layers) {
    AtomGraph graph;
    std::unordered_map<LAMMPS_NS::tagint, int64_t> nodes;
    auto node_of = [&](int i) {
        auto [entry, is_new] = nodes.emplace(atom.tag[i], graph.atoms.size());
        if (is_new)
            graph.atoms.push_back(i);
        return entry->second;
    };
    for (int i = 0; i < atom.nlocal; i++)
        node_of(i);

    // Each layer of the model reaches one cutoff further. The outermost nodes only send.
    Bins bins(atom.x, atom.nlocal + atom.nghost, cutoff);
    size_t receiver = 0;
    for (int layer = 0; layer < layers; layer++) {
        for (size_t end = graph.atoms.size(); receiver < end; receiver++) {
            for (int image : bins.neighbours(graph.atoms[receiver])) {
                int64_t sender = node_of(image);
                const double *own = atom.x[graph.atoms[sender]], *near = atom.x[image];
                graph.senders.push_back(sender);
                graph.receivers.push_back(static_cast<int64_t>(receiver));
                graph.shifts.push_back({own[0] - near[0], own[1] - near[1], own[2] - near[2]});
            }
        }
    }
    return graph;
}
