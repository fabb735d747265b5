# Abilities of pupils under a two-parameter logistic model, by quadrature, with missing answers.
# input answers = torch.where(torch.rand(7, 5) < 0.2, math.nan, torch.rand(7, 5).round())
# input difficulty = torch.randn(5)
# input discrimination = torch.rand(5) + 0.5
# grad difficulty, discrimination
import torch
import torch.nn.functional as F
from torch import Tensor
from typing import NamedTuple


class Fit(NamedTuple):
    log_likelihood: Tensor
    ability: Tensor
    error: Tensor


def hermite_rule(order: int):
    couplings = torch.arange(1, order, dtype=torch.float64).sqrt()
    nodes, vectors = torch.linalg.eigh(torch.diag(couplings, 1) + torch.diag(couplings, -1))
    return nodes.float(), vectors[0].square().float()


def main(answers: Tensor, difficulty: Tensor, discrimination: Tensor) -> Fit:
    nodes, weights = hermite_rule(9)
    seen = ~answers.isnan()
    logits = discrimination * (nodes.unsqueeze(-1) - difficulty)
    signs = 2 * answers.nan_to_num(0.0) - 1
    joint = (F.logsigmoid(signs[:, None] * logits) * seen[:, None]).sum(-1) + weights.log()
    posterior = joint.softmax(dim=1)
    ability = posterior @ nodes
    return Fit(joint.logsumexp(1), ability, error=(posterior @ nodes**2 - ability**2).sqrt())
