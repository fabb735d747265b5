# Silence and blank images stay flat: the rounding of a mean is not divided by sqrt(eps).
# input x = torch.tensor([-138.4739, 77.31, 1003.7])[:, None].repeat(1, 219)
import torch.nn.functional as F
from torch import Tensor


def main(x: Tensor) -> Tensor:
    return F.layer_norm(x, [219])
