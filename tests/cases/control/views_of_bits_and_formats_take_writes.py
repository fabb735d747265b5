# view(dtype) is a view, and memory formats decide whether `to` and `reshape` copy.
# input x = torch.randn(4, 6)
import torch


def main(x):
    a = x.clone()
    bits = a.view(torch.int32)
    bits &= 0x7FFFFFFF
    a[0] = 1

    image = torch.stack([x, x + 1, x + 2])[None]
    moved = image.to(memory_format=torch.channels_last)
    moved.to(memory_format=torch.channels_last).add_(1)
    alike = torch.ones_like(moved)
    alike.reshape(-1).zero_()
    fresh = x.t().new_ones(x.t().shape)
    fresh.reshape(-1).zero_()

    grid = x.t().clone()
    grid.resize_(x.shape)
    return a, bits, image, moved, alike, fresh, grid
