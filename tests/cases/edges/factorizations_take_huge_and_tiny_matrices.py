# Factorizations work on matrices whose squares would overflow or vanish.
# input x = torch.randn(5, 3)
# input units = torch.tensor([1e20, 1e-30, 1.0]).reshape(3, 1, 1)
# input wide_units = torch.tensor([1e200, 1e-200], dtype=torch.float64).reshape(2, 1, 1)
# grad x
import torch
from torch import Tensor


def factors(x: Tensor, units: Tensor) -> list[Tensor]:
    a = x * units
    q, r = torch.linalg.qr(a)
    return [
        torch.linalg.svdvals(a) / units[..., 0] + (r / units).sum(-1),
        q,
        torch.linalg.eigvalsh(a[:, :3]) / units[..., 0],
        torch.linalg.pinv(a) * units,
        torch.linalg.matrix_rank(a),
    ]


def main(x: Tensor, units: Tensor, wide_units: Tensor) -> list[Tensor]:
    grades = units[:, 0, 0].double()
    graded = x[:3].double() * grades / grades[:, None]
    return [
        *factors(x, units),
        *factors(x.double(), wide_units),
        torch.linalg.qr(x * units[:, 0, 0]).Q,
        torch.linalg.eigvals(graded).abs().sort().values,
    ]
