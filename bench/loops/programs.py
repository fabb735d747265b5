"""Long loops on small tensors. irc and TorchScript both read this file as it is."""

import torch
from torch import Tensor


def pendulums(state: Tensor, steps: int) -> Tensor:
    """Leapfrog steps of a damped chain, with angles and velocities as the two rows."""
    angle, velocity = state[0], state[1]
    for _ in range(steps):
        coupling = torch.roll(angle, 1) + torch.roll(angle, -1) - 2 * angle
        velocity = 0.999 * velocity + 0.01 * (coupling - torch.sin(angle) + 0.5)
        angle = angle + 0.01 * velocity
    return torch.stack([angle, velocity])


def recurrent(signal: Tensor, weight: Tensor, steps: int) -> Tensor:
    hidden = torch.zeros(weight.shape[0])
    history = torch.zeros(steps, weight.shape[0])
    for step in range(steps):
        hidden = torch.tanh(0.1 * (weight @ hidden) + signal[step])
        history[step] = hidden
    return history


def biquad(signal: Tensor, steps: int) -> Tensor:
    first = torch.zeros(signal.shape[1])
    second = torch.zeros(signal.shape[1])
    filtered = torch.zeros_like(signal)
    for step in range(steps):
        x = signal[step]
        y = 0.07 * x + first
        first = 0.14 * x + 1.14 * y + second
        second = 0.07 * x - 0.41 * y
        filtered[step] = y
    return filtered


def descent(matrix: Tensor, target: Tensor, steps: int) -> Tensor:
    """Gradient descent on a ridge regression, with a branch on the data in every step."""
    x = torch.zeros_like(target)
    for _ in range(steps):
        gradient = matrix.t() @ (matrix @ x - target) + x
        length = gradient.norm()
        if bool(length > 1.0):
            gradient = gradient / length
        x = x - 0.01 * gradient
    return x
