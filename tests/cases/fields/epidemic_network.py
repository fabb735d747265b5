# An SEIR epidemic on a contact matrix, integrated by Runge-Kutta, with the day of its peak.
# input contacts = torch.rand(4, 4, dtype=torch.float64)
# input seed = torch.tensor([0.01, 0.0, 0.0, 0.002], dtype=torch.float64)
# input days = 40
# grad contacts, seed
from typing import Callable, Tuple

import torch
from torch import Tensor


def rk4(f: Callable[[Tensor], Tensor], y: Tensor, h: float) -> Tensor:
    k1 = f(y)
    k2 = f(y + h / 2 * k1)
    k3 = f(y + h / 2 * k2)
    return y + h / 6 * (k1 + 2 * k2 + 2 * k3 + f(y + h * k3))


def rates(y: Tensor, contacts: Tensor) -> Tensor:
    s, e, i, _ = y
    force = 0.4 * s * (contacts @ i)
    return torch.stack([-force, force - e / 3, e / 3 - i / 5, i / 5])


def main(contacts: Tensor, seed: Tensor, days: int) -> Tuple[Tensor, Tensor]:
    y = torch.vstack([1 - seed, torch.zeros_like(seed), seed, torch.zeros_like(seed)])
    infected = []
    for _ in range(days):
        y = rk4(lambda state: rates(state, contacts), y, 1.0)
        infected.append(y[2].sum())
    return y[3], torch.stack(infected).argmax()
