import torch

first = torch.jit.load("stateful.pt")
second = torch.jit.load("stateful.pt")
second(torch.ones(2))
TOTAL = second.total
CALLS = 0


def main(x):
    global CALLS
    CALLS += 1
    return first(x)[1] + 10 * second(x)[1] + 100 * TOTAL + 1000 * CALLS
