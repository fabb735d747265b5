"""Finds the strongest of four directions of edges in a picture of 32 by 32 pixels."""

import torch
import torch.nn.functional as F

ACROSS = torch.tensor([[1.0, 2.0, 1.0], [0.0, 0.0, 0.0], [-1.0, -2.0, -1.0]])
SLANTED = torch.tensor([[2.0, 1.0, 0.0], [1.0, 0.0, -1.0], [0.0, -1.0, -2.0]])
FILTERS = torch.stack([ACROSS, ACROSS.T, SLANTED, SLANTED.flip(1)])[:, None]


def main(picture):
    edges = F.conv2d(picture[None, None].float() / 255, FILTERS)
    shares = edges.square().mean((0, 2, 3)).softmax(0)
    return shares
