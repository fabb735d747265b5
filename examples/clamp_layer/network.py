import torch


def main(x):
    hidden = torch.exp(x)
    return hidden.sum()
