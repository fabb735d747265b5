# The density of points under coupling layers, with the Jacobian checked by differentiation.
# input x = torch.randn(5, 4)
# input w1 = torch.randn(3, 8, 2) * 0.5
# input w2 = torch.randn(3, 4, 8) * 0.3
# grad x, w1, w2
import math
import torch
import torch.nn.functional as F
from torch import Tensor


def flow(x: Tensor, w1: Tensor, w2: Tensor) -> tuple[Tensor, Tensor]:
    log_det = torch.zeros(x.shape[:-1])
    for first, second in zip(w1.unbind(), w2.unbind()):
        kept, moved = x.chunk(2, dim=-1)
        scale, shift = F.linear(F.mish(F.linear(kept, first)), second).tensor_split(2, -1)
        scale = 2 * torch.tanh(scale / 2)
        x = torch.cat((torch.addcmul(shift, moved, scale.exp()), kept), -1)
        log_det += scale.sum(-1)
    return x, log_det


def main(x: Tensor, w1: Tensor, w2: Tensor) -> tuple[Tensor, Tensor]:
    z, log_det = flow(x, w1, w2)
    density = -0.5 * (z**2 + math.log(2 * math.pi)).sum(-1) + log_det
    point = x[0].detach().clone().requires_grad_(True)
    image = flow(point, w1, w2)[0]
    jacobian = torch.stack(
        [torch.autograd.grad(image, point, row, retain_graph=True)[0] for row in torch.eye(4)]
    )
    return density, torch.slogdet(jacobian).logabsdet
