# A cache that grows by concatenation, for a number of trips that data gives.
# input x = torch.randn(50)
# input w = torch.randn(3, 3)
# grad x, w
import torch


def main(x, w):
    cache = w[:2]
    for i in range(int((x > -1).sum())):
        weights = torch.softmax(cache @ w[2], 0)
        cache = torch.cat([cache, torch.tanh(weights @ cache + x[i]).unsqueeze(0)])
    return cache
