"""Models from one signal to another. Each takes its state, and returns the next."""

import torch
import torch.nn.functional as F
from torch import Tensor


def convolutions(
    x: Tensor, state: list[Tensor], widen: Tensor, weight: Tensor, bias: Tensor, narrow: Tensor
) -> tuple[Tensor, list[Tensor]]:
    """Causal convolutions of three taps, each with twice the dilation of the one before."""
    signal = widen[None, :, None] * x
    later = []
    for layer, past in enumerate(state):
        window = torch.cat([past, signal], 2)
        later.append(window[:, :, -past.size(2) :])
        signal = signal + F.conv1d(window, weight[layer], bias[layer], dilation=2**layer).tanh()
    return narrow @ signal[0], later


def lstm(
    x: Tensor, state: list[Tensor], widen: Tensor, weight: Tensor, bias: Tensor, narrow: Tensor
) -> tuple[Tensor, list[Tensor]]:
    parameters = [widen[:, None], weight, bias, torch.zeros_like(bias)]
    y, h, c = torch.lstm(x[:, None, None], state, parameters, True, 1, 0.0, False, False, False)
    return y[:, 0] @ narrow, [h, c]


def gru(
    x: Tensor, state: list[Tensor], widen: Tensor, weight: Tensor, bias: Tensor, narrow: Tensor
) -> tuple[Tensor, list[Tensor]]:
    parameters = [widen[:, None], weight, torch.zeros_like(bias), bias]
    y, h = torch.gru(x[:, None, None], state[0], parameters, True, 1, 0.0, False, False, False)
    return y[:, 0] @ narrow, [h]
