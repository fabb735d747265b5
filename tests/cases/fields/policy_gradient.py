# Generalized advantage estimation and the clipped objective of proximal policy optimization.
# input logits = torch.randn(10, 3)
# input values = torch.randn(11)
# input actions = torch.randint(0, 3, (10,))
# input rewards = torch.randn(10)
# input done = torch.rand(10) > 0.8
# input old = -torch.rand(10) - 0.5
# grad logits, values
from typing import Tuple

import torch
import torch.nn.functional as F
from torch import Tensor


def main(
    logits: Tensor, values: Tensor, actions: Tensor, rewards: Tensor, done: Tensor, old: Tensor
) -> Tuple[Tensor, Tensor]:
    with torch.no_grad():
        advantage = torch.zeros_like(rewards)
        running = 0.0
        for t in reversed(range(len(rewards))):
            alive = 1.0 - done[t].float()
            running = rewards[t] + 0.99 * alive * values[t + 1] - values[t] + 0.95 * alive * running
            advantage[t] = running
        returns = advantage + values[:-1]
        advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
    log_p = F.log_softmax(logits, dim=-1)
    ratio = (log_p[torch.arange(len(actions)), actions] - old).exp()
    policy = -torch.min(ratio * advantage, ratio.clamp(0.8, 1.2) * advantage).mean()
    entropy = -(log_p.exp() * log_p).sum(-1).mean()
    return policy + 0.5 * F.smooth_l1_loss(values[:-1], returns) - 0.01 * entropy, advantage
