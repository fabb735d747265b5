# A product of int64 tensors wraps, also where the result is then read as a number.
# input codes = torch.tensor([7919, 104729, 1299709, 15485863])
# input table = torch.arange(10.0)
import torch


def main(codes, table):
    state = codes[0]
    for i in range(1, 4):
        state = state * 6364136223846793005 + codes[i]
    mixed = state * 30
    return table[int(mixed % 10)], int(mixed) % 3, bool(mixed < 0), bool(state * 31 < 0)
