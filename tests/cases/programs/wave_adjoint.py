# Stencils whose interior runs without tests of position, at a width that leaves a remainder.
# input u = torch.randn(35, 61)
# input speed = torch.rand(35, 61) / 4
# grad u, speed
import torch
import torch.nn.functional as F


def main(u, speed):
    before = torch.zeros_like(u)
    for _ in range(40):
        inner = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1]
        after = torch.zeros_like(u)
        after[1:-1, 1:-1] = (u - before / 2)[1:-1, 1:-1] + speed[1:-1, 1:-1] * inner
        periodic = u.roll(2, 1) - u.roll(-3, 1) + u.roll(1, 0)
        shifted = F.pad(u[:, 5:], (0, 5), value=1.0) + F.pad(u[1:, :-1], (1, 0, 0, 1))
        before, u = u, torch.tanh(after + periodic / 8 + shifted / 8)
    return u
