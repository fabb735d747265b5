# `**keywords` in functions, closures, lambdas, methods and decorators.
# input x = torch.randn(4)
import torch


def doubled(function):
    def wrapper(*arguments, **keywords):
        return 2 * function(*arguments, **keywords)

    return wrapper


@doubled
def shifted(x, by=1.0, *, times=1, **rest):
    return (x + by) * times + sum(rest.values()) + len("".join(rest))


class Scaler:
    def __init__(self, factor, **options):
        self.factor = factor * options.pop("gain", 1)
        self.others = len(options)

    def apply(self, x, **keywords: int):
        return torch.sum(x * self.factor, **keywords) + self.others


def main(x, **unused):
    options = {"gain": 3, "name": "first"}
    scaler = Scaler(2, **options)
    pick = doubled(lambda key="a", **named: named[key])
    total = x
    for _ in range(int(x.abs().sum()) + 1):
        total = shifted(total / 8, by=x, rest=x, keywords=2)
    return (
        total + shifted(x) + shifted(times=3, x=x) + len(unused) + len(options),
        scaler.apply(x, dim=0, keepdim=True) + scaler.apply(x),
        pick(b=x, a=-x) + pick("b", b=x, a=-x),
    )
