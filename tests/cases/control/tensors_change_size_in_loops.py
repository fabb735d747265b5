# One tensor grows evenly for a number of trips that data gives, and two others shrink.
# input x = torch.randn(60)
# input w = torch.randn(3, 3)
import torch


def main(x, w):
    history = w[:1]
    for i in range(int((x > -1).sum())):
        history = torch.cat([history, torch.tanh(history.mean(0, keepdim=True) @ w + x[i])])
    left = x
    total = torch.zeros(())
    while left.numel() > 0:
        total = total + left[0]
        left = left[(left - left[0]).abs() > 0.2]
    tail = x
    while tail.abs().sum() > 5:
        tail = tail[1:] * 0.99
    return history, total, left, tail
