# A household's savings rule by the endogenous grid method, and the wealth distribution it leads to.
# input income = torch.tensor([0.5, 1.0, 1.6], dtype=torch.float64)
# input transition = torch.rand(3, 3, dtype=torch.float64).add(2 * torch.eye(3)).softmax(1)
# input beta = 0.9
# input interest = 0.03
# grad income
import torch
from torch import Tensor


def interpolate(x: Tensor, xp: Tensor, fp: Tensor) -> Tensor:
    upper = torch.searchsorted(xp.detach(), x.detach().contiguous()).clamp(1, xp.size(-1) - 1)
    x0, x1, f0, f1 = (
        xp.gather(-1, upper - 1),
        xp.gather(-1, upper),
        fp.gather(-1, upper - 1),
        fp.gather(-1, upper),
    )
    return torch.lerp(f0, f1, (x - x0) / (x1 - x0))


def main(income: Tensor, transition: Tensor, beta: float, interest: float, risk: float = 2.0):
    grid = torch.logspace(0, 1, 12, dtype=torch.double) - 1
    cash = (1 + interest) * grid + income[:, None]
    consumption = 0.5 * cash
    for iteration in range(300):  # noqa: B007
        wanted = (beta * (1 + interest) * transition @ consumption**-risk) ** (-1 / risk)
        savings = interpolate(cash, wanted + grid, grid.expand(3, -1)).clamp(min=0)
        previous, consumption = consumption, cash - savings
        if torch.allclose(previous, consumption, rtol=0, atol=1e-6):
            break
    else:
        raise RuntimeError(f"no convergence after {iteration + 1} steps")
    with torch.no_grad():
        cell = torch.bucketize(savings, grid, right=True).clamp_max(11) - 1
        share = (savings - grid[cell]) / grid.diff()[cell]
        mass = torch.full_like(cash, 1 / cash.numel())
        for _ in range(50):
            mass = transition.T @ torch.zeros_like(mass).scatter_add(
                1, cell, mass * (1 - share)
            ).scatter_add(1, cell + 1, mass * share)
    return consumption, mass, iteration
