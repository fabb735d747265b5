# Damped least-squares inverse kinematics of a planar arm, with the Jacobian from autograd.
# input angles = torch.tensor([0.3, 0.4, -0.2])
# input links = torch.tensor([1.0, 0.8, 0.5])
# input goal = torch.tensor([1.2, 1.1])
from typing import Tuple

import torch
from torch import Tensor


def tip(angles: Tensor, links: Tensor) -> Tensor:
    heading = angles.cumsum(0)
    return torch.stack([links.dot(heading.cos()), links.dot(heading.sin())])


def main(angles: Tensor, links: Tensor, goal: Tensor) -> Tuple[Tensor, Tensor]:
    q = angles
    for _ in range(6):
        q = q.detach().requires_grad_(True)
        position = tip(q, links)
        jacobian = torch.stack(
            [torch.autograd.grad(position[k], q, retain_graph=True)[0] for k in range(2)]
        )
        with torch.no_grad():
            q = q + jacobian.t() @ torch.linalg.solve(
                jacobian @ jacobian.t() + 0.05 * torch.eye(2), goal - position
            )
    return q, tip(q, links)
