# Sizes that masks and items decide, used in broadcasts, slices and loops.
# input x = torch.randn(20)
# grad x
import torch


def main(x):
    positive = x[x > 0]
    largest = x[x == x.max()]
    count = int((x > 0.5).sum())
    total = torch.zeros(())
    for i in range(count):
        total = total + positive[i] * i
    return positive * largest + total, x[:count], torch.arange(count), largest.squeeze()
