# A layer of leaky integrate-and-fire neurons with a surrogate gradient and refractory periods.
# input spikes = (torch.rand(20, 2, 6) > 0.6).float()
# input weight = torch.randn(4, 6) * 0.6
# input decay = torch.rand(4) * 0.2 + 0.7
# grad weight, decay
from typing import Dict, List, Tuple

import torch
import torch.nn.functional as F
from torch import Tensor


def fire(v: Tensor, threshold: float = 1.0) -> Tensor:
    soft = torch.sigmoid(4 * (v - threshold))
    return (v >= threshold).type_as(v) + soft - soft.detach()


def main(spikes: Tensor, weight: Tensor, decay: Tensor) -> Tuple[Tensor, Tensor]:
    state: Dict[str, Tensor] = {"v": spikes.new_zeros(spikes.size(1), len(weight))}
    state["rest"] = torch.zeros_like(state["v"], dtype=torch.int32)
    train: List[Tensor] = []
    for frame in spikes:
        v = decay * state["v"] + F.linear(frame, weight).masked_fill(state["rest"] > 0, 0)
        out = fire(v)
        state["rest"].sub_(1).clamp_(min=0)
        state["rest"][out.detach() > 0.5] = 2
        state["v"] = v * (1 - out.detach())
        train.append(out)
    return torch.stack(train).mean(0), state["rest"]
