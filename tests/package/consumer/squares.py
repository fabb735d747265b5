from torch import Tensor


def main(x: Tensor) -> Tensor:
    return (x * x).sum()
