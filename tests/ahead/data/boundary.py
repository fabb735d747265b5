import torch

WEIGHTS = torch.arange(4096.0).reshape(64, 64) % 7


def main(x, twice: bool, offset: float):
    product = x @ WEIGHTS * (2 if twice else 1) + offset
    copies = product[0].repeat(int(x[0, 0]))
    return product, copies
