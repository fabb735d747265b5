# Felsenstein's pruning over a fixed tree, with a reversible model of substitution.
# input leaves = torch.randint(0, 4, (4, 11))
# input lengths = torch.rand(6) * 0.5 + 0.05
# input exchange = torch.rand(6) + 0.5
# input logits = torch.randn(4)
# grad lengths, exchange, logits
import torch
import torch.nn.functional as F
from torch import Tensor
from typing import Dict

CHILDREN = {4: (0, 1), 5: (2, 3), 6: (4, 5)}


def main(leaves: Tensor, lengths: Tensor, exchange: Tensor, logits: Tensor) -> Tensor:
    frequencies = logits.softmax(-1)
    i, j = torch.triu_indices(4, 4, offset=1)
    rates = torch.zeros(4, 4)
    rates[i, j] = exchange
    rates = (rates + rates.t()) * frequencies
    rates -= torch.diag(rates.sum(1))
    transitions = torch.matrix_exp(lengths[:, None, None] * rates)
    partial: Dict[int, Tensor] = {k: F.one_hot(row, 4).float() for k, row in enumerate(leaves)}
    for node, (left, right) in CHILDREN.items():
        partial[node] = (partial.pop(left) @ transitions[left].T) * (
            partial.pop(right) @ transitions[right].T
        )
    return (partial[max(CHILDREN)] @ frequencies).log()
