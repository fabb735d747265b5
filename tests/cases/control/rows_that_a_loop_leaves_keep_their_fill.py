# input x = torch.randn(60, 5)
# grad x
import torch


def main(x):
    forward = torch.full((len(x), 5), 7.0)
    backward = torch.full((5, len(x)), 3.0)
    state = x[0]
    for i in range(1, len(x) - 2):
        state = torch.tanh(state + x[i])
        forward[i] = state
        backward[:, len(x) - i] = state * x[i]
    return forward + backward.T
