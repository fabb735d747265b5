# A small sudoku solved by eliminating candidates, and by guessing where that stalls.
# input puzzle = torch.tensor([[1, 0, 0, 0], [0, 0, 3, 0], [0, 0, 0, 0], [0, 2, 0, 0]])
import torch
import torch.nn.functional as F
from torch import Tensor
from typing import Optional


def candidates(board: Tensor) -> Tensor:
    placed = F.one_hot(board, 5)[..., 1:].bool()
    boxes = (
        placed.view(2, 2, 2, 2, 4)
        .any(dim=3)
        .any(dim=1)
        .repeat_interleave(2, 0)
        .repeat_interleave(2, 1)
    )
    return ~(placed.any(0, keepdim=True) | placed.any(1, keepdim=True) | boxes) & board.eq(
        0
    ).unsqueeze(-1)


def solve(board: Tensor) -> Optional[Tensor]:
    if board.count_nonzero() == board.numel():
        return board
    allowed = candidates(board)
    counts = torch.where(board > 0, 99, allowed.sum(-1))
    row, column = (counts == counts.min()).nonzero()[0]
    for digit in allowed[row, column].nonzero()[:, 0]:
        trial = board.clone()
        trial[row, column] = digit + 1
        if (solved := solve(trial)) is not None:
            return solved
    return None


def main(puzzle: Tensor) -> Tensor:
    solved = solve(puzzle)
    assert solved is not None, "the puzzle has no solution"
    return solved
