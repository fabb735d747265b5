"""A one-pole low-pass filter over a block of any length. It keeps its state in the caller's
buffer."""

import torch
from torch import Tensor


def main(block: Tensor, state: Tensor, pole: float) -> Tensor:
    assert 0.0 <= pole < 1.0, "the filter would be unstable"
    smoothed = torch.empty_like(block)
    for i in range(block.size(0)):
        state[0] = pole * state[0] + (1 - pole) * block[i]
        smoothed[i] = state[0]
    return smoothed
