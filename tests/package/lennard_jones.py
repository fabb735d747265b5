"""Lennard-Jones, in the form that the LAMMPS example loads.

Each atom hands its energy on to its neighbours in equal shares. The total stays the same,
but it takes two layers.
"""

import torch


def main(positions, node_attrs, edge_index, unit_shifts, cell, local_or_ghost):
    positions = positions.detach().requires_grad_()
    strain = torch.zeros_like(cell).requires_grad_()
    sender, receiver = edge_index[0], edge_index[1]
    vectors = positions[receiver] - positions[sender] + unit_shifts @ cell
    power = (vectors + vectors @ strain).square().sum(1) ** -3
    depth = 1 + node_attrs[:, 1] * 3
    pair = 2 * (depth[sender] * depth[receiver]).sqrt() * (power * power - power)
    zeros = torch.zeros_like(local_or_ghost)
    degree = zeros.index_add(0, receiver, torch.ones_like(pair))
    share = zeros.index_add(0, receiver, pair) / degree.clamp(min=1)
    energy = zeros.index_add(0, receiver, share[sender])
    slopes = torch.autograd.grad((energy * local_or_ghost).sum(), [positions, strain])
    return {"node_energy": energy.detach(), "forces": -slopes[0], "virials": -slopes[1]}
