# ruff: noqa
import torch
from torch import Tensor


def check_a_stored_closure_sees_later_assignments(x: Tensor):
    w = torch.zeros(3)

    def loss(v):
        return ((v - w) ** 2).sum()

    gradient = torch.func.grad(loss)
    for _ in range(2):
        w = w + 0.25 * gradient(x[0])
    assert w.tolist() == [0.75, -1.5, 2.25]


def check_closures_of_a_loop_share_its_variable(x: Tensor, n: int):
    functions = []
    for i in range(n):
        functions.append(lambda: i)
    assert [f() for f in functions] == [2, 2, 2]
    rows = [[lambda: k for k in range(count)] for count in (1, 2)]
    assert [[f() for f in row] for row in rows] == [[0], [1, 1]]


def check_closures_assign_to_outer_variables(x: Tensor):
    total = 0.0

    def add(value):
        nonlocal total
        total += value

    for row in x:
        if row.sum() > 2.5:
            add(row[0].item())
    while total < 100:
        add(total)
    assert total == 128


def check_nested_functions_may_call_themselves_and_later_ones(x: Tensor, n: int):
    def even(k):
        return k == 0 or odd(k - 1)

    def odd(k):
        return k != 0 and even(k - 1)

    assert odd(n) and even(4)


def check_a_comprehension_assigns_outside_itself(x: Tensor, n: int):
    total = 0
    assert [total := total + k for k in range(n + 1)] == [0, 1, 3, 6] and total == 6


class Box:
    def __init__(self):
        self.items = []
        self._size = 1

    def count(self):
        return len(self.items)

    def add(self, item, times=1):
        self.items += [item] * times

    @property
    def size(self):
        return self._size

    @size.setter
    def size(self, value):
        self._size = 2 * value


def check_methods_are_bound_and_properties_are_not(x: Tensor):
    box = Box()
    count, add, append = box.count, box.add, box.items.append
    add(1, times=2)
    append(3)
    box.size = 4
    assert count() == 3 and box.count and box.size == 8 and count == box.count
    y = x.clone()
    total = y.sum
    y += 1
    assert total() == 11 and total(1).tolist() == [5, 6]


def make_constant(value):
    return lambda: value


def check_identity_of_closures_and_tuples(x: Tensor):
    one, other = make_constant(1), make_constant(1)
    assert one is one and one is not other and one != other and [other, one].index(one) == 1
    first, second = (x, 1), (x + 1, 2)
    assert (first if x.sum() > 0 else second) is first and first is not second
