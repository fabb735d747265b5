# Lists of tensors and of floats that a native loop fills, then stacked, joined and indexed.
# input x = torch.randn(90, 3)
# input w = torch.randn(3, 3) * 0.3
# grad x, w
import torch


def main(x, w):
    h = None
    states = []
    norms = []
    for t in range(x.size(0)):
        h = x[t] if h is None else torch.tanh(x[t] + h @ w)
        states.append(h)
        norms.append(float(t) * 0.5)
    return (
        torch.stack(states, dim=1),
        torch.cat(states),
        states[-2],
        torch.tensor(norms),
        len(states),
    )
