# A change of the default dtype is reported, since leaving it out would give other dtypes.
# error 5
import torch

torch.set_default_dtype(torch.float64)


def main() -> torch.Tensor:
    return torch.ones(2)
