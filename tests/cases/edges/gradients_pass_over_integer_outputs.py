# The gradient is that of the first floating-point output.
# input x = torch.tensor([1.0, -2.0, 3.0])
# grad x
from torch import Tensor


def main(x: Tensor) -> tuple[Tensor, Tensor]:
    return x.argmax(), x * x
