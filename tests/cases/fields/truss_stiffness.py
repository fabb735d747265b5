# Displacements and member forces of a plane truss, by assembling and solving its stiffness matrix.
# input nodes = torch.tensor([[0.0, 0.0], [2.0, 0.0], [4.0, 0.0], [1.0, 1.5], [3.0, 1.5]], dtype=torch.float64)
# input members = torch.tensor([[0, 1], [1, 2], [0, 3], [1, 3], [1, 4], [2, 4], [3, 4]])
# input areas = torch.rand(7, dtype=torch.float64) + 1
# input loads = torch.randn(10, dtype=torch.float64)
# grad nodes, areas
from typing import Tuple

import torch
from torch import Tensor


def main(nodes: Tensor, members: Tensor, areas: Tensor, loads: Tensor) -> Tuple[Tensor, Tensor]:
    span = nodes[members[:, 1]] - nodes[members[:, 0]]
    length = span.norm(dim=1)
    direction = torch.cat([-span, span], 1) / length[:, None]
    blocks = (areas / length)[:, None, None] * direction[:, :, None] * direction[:, None, :]
    dofs = (2 * members.unsqueeze(-1) + torch.arange(2)).flatten(1)
    stiffness = nodes.new_zeros(nodes.numel(), nodes.numel())
    stiffness.index_put_((dofs[:, :, None], dofs[:, None, :]), blocks, accumulate=True)
    free = torch.ones(nodes.numel(), dtype=torch.bool)
    free[[0, 1, 5]] = False
    u = torch.zeros_like(loads)
    u[free] = torch.linalg.solve(stiffness[free][:, free], loads[free])
    return u @ loads, areas / length * (direction * u[dofs]).sum(1)
