# break, continue, else and return, each decided by data.
# input x = torch.randn(50)
# input limit = 1.2
import torch


def first_above(x, limit: float):
    for i in range(len(x)):
        if x[i] > limit:
            return i
    return -1


def main(x, limit: float):
    total = torch.zeros(())
    seen = 0
    for value in x:
        if value < 0:
            continue
        total = total + value
        seen += 2
        if total > 5:
            break
    else:
        seen = -1
    n = 27 + first_above(x, limit)
    steps = 0
    while n != 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return total, seen, first_above(x, limit), first_above(x, 100.0), steps
