# Two buffers that are written in place and swapped on every trip.
# input u = torch.randn(19)
# input steps = 301
# grad u
import torch


def main(u, steps: int):
    current = u.clone()
    following = torch.zeros_like(u)
    for _ in range(steps):
        following[1:-1] = current[1:-1] + 0.1 * (current[2:] - 2 * current[1:-1] + current[:-2])
        current, following = following, current
    return current, following
