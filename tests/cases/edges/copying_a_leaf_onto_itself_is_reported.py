# input x = torch.ones(3)
# error 8
import torch


def main(x):
    leaf = x.detach().requires_grad_()
    return leaf.copy_(leaf)
