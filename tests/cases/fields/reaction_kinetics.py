# A stiff network of chemical reactions, stepped by implicit Euler with Newton's method.
# input start = torch.tensor([1.0, 0.2, 0.0], dtype=torch.float64)
# input log_rates = torch.tensor([-1.0, 2.5, 1.5], dtype=torch.float64)
# input dt = 0.25
# input steps = 4
# grad start, log_rates
import torch
from torch import Tensor
from typing import List, Tuple

REACTIONS = [([0], [1]), ([1, 1], [1, 2]), ([1, 2], [0, 2])]


def stoichiometry(species: int) -> Tuple[Tensor, Tensor]:
    orders = torch.zeros(len(REACTIONS), species, dtype=torch.float64)
    change = torch.zeros_like(orders)
    for r, (reactants, products) in enumerate(REACTIONS):
        for s in reactants:
            orders[r, s] += 1
            change[r, s] -= 1
        for s in products:
            change[r, s] += 1
    return orders, change


def main(start: Tensor, log_rates: Tensor, dt: float, steps: int) -> Tuple[Tensor, int]:
    orders, change = stoichiometry(len(start))
    c = start + 1e-6
    history: List[Tensor] = []
    iterations = 0
    for _ in range(steps):
        guess = c
        while True:
            flux = log_rates.exp() * (guess**orders).prod(dim=1)
            residual = guess - c - dt * flux @ change
            if residual.abs().max() < 1e-10:
                break
            jacobian = torch.eye(3, dtype=c.dtype) - dt * change.T @ (
                flux[:, None] * orders / guess
            )
            guess = guess - torch.linalg.solve(jacobian, residual)
            iterations += 1
        c = guess
        history.append(c)
    return torch.stack(history) ** 2, iterations
