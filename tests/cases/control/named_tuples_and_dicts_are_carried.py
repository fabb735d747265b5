# A named tuple, a dict of lists and Python numbers, all carried by one native loop.
# input x = torch.randn(30, 2, dtype=torch.float64)
# input dt = 0.01
# input n = 200
# grad x
import torch
from typing import NamedTuple, List, Dict


class State(NamedTuple):
    q: torch.Tensor
    p: torch.Tensor
    t: float


def force(q):
    return -q - 0.1 * q**3


def step(s: State, dt: float) -> State:
    p = s.p + 0.5 * dt * force(s.q)
    q = s.q + dt * p
    return State(q, p + 0.5 * dt * force(q), s.t + dt)


def main(x, dt: float, n: int):
    s = State(x, torch.zeros_like(x), 0.0)
    log: Dict[str, List[torch.Tensor]] = {"e": [], "q": []}
    best = float("inf")
    best_i = -1
    for i in range(n):
        s = step(s, dt)
        if i % 10 == 0:
            log["e"].append((s.p**2).sum())
            log["q"].append(s.q.mean(0))
        v = float(s.q.detach().abs().max())
        if v < best:
            best, best_i = v, i
    return s.q, s.t, torch.stack(log["e"]), torch.cat(log["q"]), best, best_i
