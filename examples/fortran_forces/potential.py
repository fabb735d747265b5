"""The Lennard-Jones energy of any number of points, and the forces as its gradient."""

import torch
from torch import Tensor


def main(positions: Tensor) -> tuple[Tensor, Tensor]:
    positions = positions.detach().requires_grad_()
    offsets = positions[:, None, :] - positions[None, :, :]
    is_self = torch.eye(positions.size(0), dtype=torch.bool)
    squared = (offsets * offsets).sum(dim=-1).masked_fill(is_self, 1.0)
    sixth = 1 / (squared * squared * squared)
    energy = 2 * (sixth * sixth - sixth).sum()
    forces = -torch.autograd.grad([energy], [positions])[0]
    return energy.detach(), forces
