"""The squared error of a network with one hidden layer, summed over some samples."""

import torch
from torch import Tensor


def main(x: Tensor, y: Tensor, weights: Tensor) -> Tensor:
    slopes, biases, readout = weights.unbind()
    predicted = torch.tanh(x[:, None] * slopes + biases) @ readout
    return ((predicted - y) ** 2).sum()
