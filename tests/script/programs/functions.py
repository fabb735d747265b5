# ruff: noqa
"""A module's docstring."""

import math
import torch
import torch.nn.functional as F
from dataclasses import dataclass
from enum import Enum
from collections import namedtuple
from math import pi, sqrt as root
from torch import Tensor, nn
from typing import Callable, Dict, List, NamedTuple, Optional, Tuple

SCALE = 2.0
SHAPE = (2, 3)
TABLE = torch.arange(4) * SCALE
LOW, HIGH = -1, 2 * pi
SETTINGS = {"depth": 2, "rate": 0.25}


def affine(x: Tensor, scale: float = SCALE, *, shift: float = 0.0) -> Tensor:
    return x * scale + shift


def check_defaults_and_keywords(x: Tensor):
    assert affine(x)[0, 0] == 2 and affine(x, 3)[0, 0] == 3
    assert affine(shift=1, x=x)[0, 0] == 3


def check_module_constants(x: Tensor):
    assert x.shape == SHAPE and TABLE[3] == 6 and LOW == -1 and HIGH == math.tau
    assert SETTINGS["depth"] == 2 and root(4) == 2


def count_sizes(*shape: int) -> int:
    return torch.zeros(*shape).numel()


def check_star_arguments(x: Tensor):
    assert count_sizes(2, 3) == 6 and count_sizes(*x.shape, 2) == 12
    assert x.reshape(*x.shape[::-1]).shape == (3, 2)
    assert [*x.shape, 1] == [2, 3, 1] and x.view(x.shape + (1,)).dim() == 3


def twice(f: Callable, value):
    return f(f(value))


def adder(amount):
    return lambda value: value + amount


def check_functions_as_values(x: Tensor, n: int):
    assert twice(lambda v: v * n, 2) == 18 and twice(affine, x)[0, 0] == 4
    assert twice(torch.neg, x)[0, 0] == 1 and twice(F.relu, x).min() == 0
    assert twice(adder(n), 1) == 7
    assert [f(x)[0, 1].item() for f in (torch.abs, torch.sign)] == [2, -1]


def check_defaults_are_kept_by_each_closure(x: Tensor, n: int):
    scalers = [lambda v, k=k: v * k for k in range(3)]
    for k in range(2):

        def shifted(v, by=k * n):
            return v + by

        scalers.append(shifted)
    assert [f(5) for f in scalers] == [0, 5, 10, 5, 5 + n]


def check_nested_functions(x: Tensor):
    offset = 1

    def shifted(value, by=2):
        return value + offset + by

    offset = 10
    assert shifted(1) == 13 and shifted(1, by=0) == 11


def check_keyword_dicts(x: Tensor):
    options = {"dtype": torch.float64}
    assert torch.zeros(2, **options).dtype == torch.float64
    assert {**SETTINGS, "depth": 5} == {"depth": 5, "rate": 0.25}


def fibonacci(n: int) -> int:
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def check_recursion(x: Tensor, n: int):
    assert fibonacci(n + 4) == 13


@torch.jit.script_if_tracing
def commented(x, k):
    # type: (Tensor, int) -> Tensor
    return x + k


def check_type_comments(x: Tensor):
    assert commented(x, 1)[0, 0] == 2


class State(NamedTuple):
    position: Tensor
    steps: int = 0

    def moved(self, by: float):
        return State(self.position + by, self.steps + 1)


def check_named_tuples(x: Tensor):
    state = State(position=x).moved(1.0)
    position, steps = state
    assert steps == 1 and state[0][0, 0] == 2 and state.position is position
    assert state._replace(steps=5).steps == 5 and isinstance(state, State)
    assert x.max(dim=1).indices.tolist() == [2, 1] and x.sort().values[0, 0] == -2


Point = namedtuple("Point", "x, y")
Span = NamedTuple("Span", [("low", int), ("high", int)])


def check_named_tuples_from_calls():
    assert Point(1, y=2).y == 2 and Span(*(3, 4)).low == 3


class Vector:
    def __init__(self, items):
        self.items = items

    def __len__(self):
        return len(self.items)

    def __getitem__(self, i):
        return self.items[i]

    def __add__(self, other):
        return Vector([a + b for a, b in zip(self.items, other.items)])

    def __imul__(self, factor):
        self.items = [factor * a for a in self.items]
        return self

    def __rmul__(self, factor):
        return Vector([factor * a for a in self.items])

    def __eq__(self, other):
        return self.items == other.items


def check_special_methods():
    v = Vector([1, 2])
    v += 2 * v
    assert len(v) == 2 and v[1] == 6 and v == Vector([3, 6]) and [a for a in v] == [3, 6]
    assert v != Vector([3, 7]) and not v != Vector([3, 6])
    alias = v
    alias *= 2
    assert v == Vector([6, 12]) and v in [Vector([6, 12])] and [v] != [Vector([6])]
    assert not Vector([]) and not any([Vector([])]) and all([v])


def check_methods_as_values():
    counts = {"a": 1, "b": 3, "c": 2}
    assert max(counts, key=counts.get) == "b"
    assert list(map(Vector([5, 6]).__getitem__, [1, 0])) == [6, 5]
    found = []
    note = found.append
    note(4)
    assert found == [4]


def check_fork(x: Tensor):
    assert torch.jit.wait(torch.jit.fork(affine, x, shift=1.0))[0, 0] == 3


class Counter:
    step = 2

    def __init__(self, start: int):
        self.count = start

    def advance(self):
        self.count += self.step
        return self

    @property
    def doubled(self) -> int:
        return 2 * self.count

    @staticmethod
    def zero():
        return Counter(0)


class Faster(Counter):
    def advance(self):
        super().advance()
        return super().advance()


@dataclass
class Settings:
    rate: float
    depth: int = 2


class Mode(Enum):
    SUM = 1
    MEAN = 2


def check_classes(x: Tensor, n: int):
    assert Settings(0.5) == Settings(0.5, 2) != Settings(0.5, 3) and Counter(n) != Counter(n)
    assert Counter(n).advance().advance().count == 7 and Faster(0).advance().doubled == 8
    assert Counter.zero().count == 0 and Counter(1).zero().count == 0
    assert Settings(0.5).depth == 2 and Settings(depth=n, rate=1.0).depth == 3
    assert Mode.SUM != Mode.MEAN and Mode.MEAN.value == 2


class Scaled(nn.Module):
    def __init__(self, factor: float):
        super().__init__()
        self.weight = nn.Parameter(torch.full((3,), factor))
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, x: Tensor) -> Tensor:
        self.calls += 1
        return x * self.weight


def check_modules(x: Tensor):
    layer = Scaled(2.0)
    assert layer(layer(x))[0, 0] == 4 and layer.calls == 2


def described(value) -> str:
    if isinstance(value, Tensor):
        return "tensor"
    if isinstance(value, (int, float)):
        return "number"
    return "sequence" if isinstance(value, (list, tuple)) else "other"


def check_isinstance(x: Tensor, n: int, t: float):
    kinds = [described(value) for value in (x, n, t, [1], None)]
    assert kinds == ["tensor", "number", "number", "sequence", "other"]
    assert torch.jit.annotate(List[int], []) == []


def größe(länge):
    return länge + 1


def check_names_beyond_ascii():
    assert größe(1) == 2


if __name__ == "__main__":
    raise SystemExit("not reached")
