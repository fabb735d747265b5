# Group norm's short axes look like the features of a graph network, and the upsampling like its
# gathers.
# input x = torch.randn(1, 16, 8, 8)
# input skip = torch.randn(1, 16, 16, 16)
# input a = torch.randn(16, 16, 3, 3) / 12
# input b = torch.randn(16, 32, 3, 3) / 17
import torch
import torch.nn.functional as F


def block(x, weights):
    return F.silu(F.group_norm(F.conv2d(x, weights, padding=1), 4))


def main(x, skip, a, b):
    enlarged = F.interpolate(block(x, a), scale_factor=2, mode="bilinear")
    return block(torch.cat([enlarged, block(skip, a)], 1), b)
