"""Loop kernels of many kinds. irc and eager PyTorch both read this file as it is."""

import torch
from torch import Tensor
from torch.nn import functional


def total(x: Tensor) -> Tensor:
    return x.sum()


def sum_first(x: Tensor) -> Tensor:
    return x.sum(0)


def sum_second(x: Tensor) -> Tensor:
    return x.sum(1)


def max_last(x: Tensor) -> Tensor:
    return x.amax(-1)


def argmax_first(x: Tensor) -> Tensor:
    return x.argmax(0)


def argmax_last(x: Tensor) -> Tensor:
    return x.argmax(-1)


def variance_first(x: Tensor) -> Tensor:
    return x.var(0)


def softmax_first(x: Tensor) -> Tensor:
    return x.softmax(0)


def softmax_second(x: Tensor) -> Tensor:
    return x.softmax(1)


def softmax_last(x: Tensor) -> Tensor:
    return x.softmax(-1)


def log_softmax(x: Tensor) -> Tensor:
    return x.log_softmax(-1)


def rms_norm(x: Tensor, y: Tensor) -> Tensor:
    return x * torch.rsqrt((x * x).mean(-1, keepdim=True) + 1e-6) * y


def batch_norm(x: Tensor) -> Tensor:
    return functional.batch_norm(x, None, None, training=True).relu()


def group_norm(x: Tensor) -> Tensor:
    return functional.silu(functional.group_norm(x, 8))


def normalize(x: Tensor) -> Tensor:
    return x / x.norm(dim=-1, keepdim=True)


def cross(x: Tensor, y: Tensor) -> Tensor:
    return torch.linalg.cross(x, y)


def add(x: Tensor, y: Tensor) -> Tensor:
    return x + y


def transpose(x: Tensor) -> Tensor:
    return x.transpose(-1, -2).contiguous()


def channels_first(x: Tensor, y: Tensor) -> Tensor:
    return ((x - y) * 0.5).permute(2, 0, 1).contiguous()


def channels_last(x: Tensor) -> Tensor:
    return x.permute(1, 2, 0).contiguous()


def rotary(x: Tensor, y: Tensor) -> Tensor:
    first, second = x.chunk(2, dim=-1)
    return x * y.cos() + torch.cat([-second, first], dim=-1) * y.sin()


def stencil(x: Tensor) -> Tensor:
    return x[2:, 1:-1] + x[:-2, 1:-1] + x[1:-1, 2:] + x[1:-1, :-2] - 4 * x[1:-1, 1:-1]


def periodic_stencil(x: Tensor) -> Tensor:
    return x.roll(1, 0) + x.roll(-1, 0) + x.roll(1, 1) + x.roll(-1, 1) - 4 * x


def max_pool(x: Tensor) -> Tensor:
    return functional.max_pool2d(x, 3, 2, 1)


def average_pool(x: Tensor) -> Tensor:
    return functional.avg_pool2d(x, 2)


def nearest(x: Tensor) -> Tensor:
    return functional.interpolate(x, scale_factor=2.0)


def bilinear(x: Tensor) -> Tensor:
    return functional.interpolate(x, scale_factor=2.0, mode="bilinear")


def pixel_shuffle(x: Tensor) -> Tensor:
    return functional.pixel_shuffle(x, 2)


def reflect(x: Tensor) -> Tensor:
    return functional.pad(x, [2, 2, 2, 2], mode="reflect")


def cumulative_first(x: Tensor) -> Tensor:
    return x.cumsum(0)


def cumulative_last(x: Tensor) -> Tensor:
    return x.cumsum(-1)


def top(x: Tensor) -> Tensor:
    return x.topk(5)[0]


def sort(x: Tensor) -> Tensor:
    return x.sort()[0]


def nearest_centre(x: Tensor, y: Tensor) -> Tensor:
    return ((x[:, None] - y[None]) ** 2).sum(-1).argmin(1)


def gravity(x: Tensor) -> Tensor:
    offsets = x[None] - x[:, None]
    squared = (offsets * offsets).sum(-1, keepdim=True) + 0.01
    return (offsets * torch.rsqrt(squared) / squared).sum(1)


def positives(x: Tensor) -> Tensor:
    return x[x > 0]
