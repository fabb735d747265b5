"""One transformer block, with its weights as inputs."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor


def attend(x: Tensor, projection: Tensor, heads: int) -> Tensor:
    length, width = x.shape
    q, k, v = (x @ projection).view(length, 3, heads, -1).permute(1, 2, 0, 3).unbind(0)
    weights = torch.softmax(q @ k.transpose(1, 2) / math.sqrt(q.size(-1)), dim=-1)
    return (weights @ v).transpose(0, 1).reshape(length, width)


def main(x: Tensor, projection: Tensor, up: Tensor, down: Tensor, heads: int = 4) -> Tensor:
    width = x.size(1)
    x = F.layer_norm(x + attend(x, projection / width, heads), [width])
    return F.layer_norm(x + F.gelu(x @ up) @ down / width, [width])
