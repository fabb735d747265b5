"""The variables of calls.txt. Most have about 65,000 elements at the usual size."""

from functools import cache

import torch


def random_inputs(scale: int) -> dict[str, torch.Tensor]:
    def grown(size: int, axes: int) -> int:
        return 2 * round(size * float(scale ** (1 / axes)) / 2)

    side, order, width, depth = grown(256, 2), grown(64, 2), grown(32, 2), grown(16, 3)
    count = side * side
    square = torch.randn(order, order) / order**0.5 + 2 * torch.eye(order)
    return {
        "x": torch.randn(side, side),
        "y": torch.randn(side, side),
        "unit": torch.rand(side, side) * 0.98 + 0.01,
        "positive": torch.rand(side, side) * 10 + 0.1,
        "mask": torch.rand(side, side) < 0.3,
        "small": torch.randint(8, (side, side)),
        "indices": torch.randint(side, (side, side)),
        "integers": torch.randint(1, count, (side, side)),
        "row": torch.randn(side),
        "ascending": torch.randn(side).sort().values,
        "order": torch.randperm(side),
        "lengths": torch.full((side,), side),
        "vector": torch.randn(count),
        "shuffled": torch.randperm(count),
        "points": torch.randn(count // 3, 3),
        "square": square,
        "definite": square @ square.T / 4 + torch.eye(order),
        "pivots": torch.arange(1, order + 1, dtype=torch.int32),
        "signals": torch.randn(4, 16, 1024 * scale),
        "images": torch.randn(4, 16, width, width),
        "columns": torch.randn(4, 16 * 9, width * width),
        "volumes": torch.randn(2, 8, depth, depth, depth),
        "tokens": torch.randn(1, 4, side, 64),
    }


@cache
def inputs_at(scale: int) -> dict[str, torch.Tensor]:
    """With `scale` times the usual number of elements."""
    torch.manual_seed(0)
    return random_inputs(scale)
