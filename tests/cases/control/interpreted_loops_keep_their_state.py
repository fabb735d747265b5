# print needs the interpreter, whose long loops outlive several collections.
# input x = torch.randn(6, dtype=torch.float64)
import torch


def main(x):
    state = {"x": x.clone(), "names": ["a"]}
    view = state["x"][1::2]
    history = []

    def shift(v):
        return v + x[0]

    for i in range(1500):
        view.mul_(0.999)
        state["x"].add_(shift(x).sin() * 0.01)
        if i % 100 == 0:
            history.append(state["x"][: i // 100 % 5 + 1].clone())
    for _ in range(3000):
        x = torch.cos(x) + 0.1 * view.sum()
    print("done", len(history))
    return state["x"], torch.cat(history), x
