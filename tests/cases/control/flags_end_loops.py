# A loop whose condition starts as a constant still tests it on every trip.
# input x = torch.tensor([9.0, 40.0])
# input n = 3
# grad x
from torch import Tensor


def main(x: Tensor, n: int) -> tuple[Tensor, int, int]:
    done = False
    while not done:
        x = x / 2
        done = bool(x.max() < 1)
    going = True
    while going:
        n -= 1
        if n < 0:
            going = False
    first, trips = True, 0
    while first or trips < 4:
        first, trips = False, trips + 1
    return x * x, n, trips
