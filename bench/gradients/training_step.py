# One step of gradient descent on a network with two hidden layers.
import torch
import torch.nn.functional as F
from torch import Tensor


def main(
    x: Tensor,
    target: Tensor,
    w1: Tensor,
    b1: Tensor,
    w2: Tensor,
    b2: Tensor,
    w3: Tensor,
    b3: Tensor,
) -> tuple[Tensor, Tensor]:
    weights = [weight.detach().requires_grad_() for weight in (w1, b1, w2, b2, w3, b3)]
    hidden = torch.tanh(F.linear(x, weights[0], weights[1]))
    hidden = torch.tanh(F.linear(hidden, weights[2], weights[3]))
    loss = F.mse_loss(F.linear(hidden, weights[4], weights[5]), target)
    gradients = torch.autograd.grad(loss, weights)
    with torch.no_grad():
        for weight, gradient in zip(weights, gradients):
            weight.sub_(gradient, alpha=0.01)
    return loss.detach(), gradients[1]
