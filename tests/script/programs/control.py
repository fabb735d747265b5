# ruff: noqa
# Every check may take x = [[1, -2, 3], [4, 5, -6]], n = 3 and t = 0.5.
import torch
from torch import Tensor
from typing import List, Optional


def sign_of(value) -> int:
    if value < 0:
        return -1
    elif value == 0:
        return 0
    return 1


def check_early_return(x: Tensor, n: int, t: float):
    assert sign_of(n) == 1 and sign_of(n - 3) == 0 and sign_of(-t) == -1
    assert sign_of(x[0, 1]) == -1


def first_above(values: Tensor, limit: float) -> int:
    for row in range(values.size(0)):
        for column in range(values.size(1)):
            if values[row, column] > limit:
                return row * 10 + column
    return -1


def check_return_from_nested_loops(x: Tensor):
    assert first_above(x, 4.5) == 11
    assert first_above(x, 9.0) == -1


def check_break_and_continue(x: Tensor):
    total = 0.0
    for value in x.flatten():
        if value < 0:
            continue
        if value > 4:
            break
        total += float(value)
    assert total == 8


def check_while_on_data(x: Tensor):
    steps = 0
    while x.abs().max() > 1:
        x = x / 2
        steps += 1
    assert steps == 3


def check_while_true(x: Tensor, n: int):
    count = 0
    while True:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        count += 1
        if n == 1:
            break
    assert count == 7


def check_loop_else(x: Tensor, n: int):
    for i in range(n):
        if i > 5:
            break
    else:
        n = -n
    while n < 0:
        n += 1
        if n == -1:
            break
    else:
        n = 100
    assert n == -1 and i == 2


def check_range_forms(x: Tensor, n: int):
    assert [i for i in range(n, 0, -1)] == [3, 2, 1]
    assert list(range(1, 10, 4)) == [1, 5, 9]
    assert list(range(-n)) == []
    assert [i for i in reversed(range(n))] == [2, 1, 0]
    assert 4 in range(0, 10, 2) and 5 not in range(0, 10, 2)


def check_none_becomes_tensor(x: Tensor):
    h = None
    for row in x:
        h = row if h is None else h + row
    assert h.tolist() == [5, 3, -3]


def check_none_in_a_long_loop(x: Tensor):
    best: Optional[Tensor] = None
    for i in range(300):
        value = (x * (i - 120)).abs().sum()
        if best is None or value < best:
            best = value
    assert best == 0


def check_short_circuits(x: Tensor, n: int):
    empty: List[int] = []
    assert not (empty and empty[0])
    assert (0 or n) == 3 and (n and "a") == "a" and (None or 2.5) == 2.5
    assert 1 < n <= 3 != 4 and not 1 < n < 2


def check_walrus_and_del(x: Tensor, n: int):
    if (size := x.numel()) > n:
        n = size
    items = [1, 2, 3, 4, 5]
    del items[0], size
    del items[1:3]
    assert n == 6 and items == [2, 5]


def check_unpacking(x: Tensor):
    rows, columns = x.shape
    (a, b), c = (1, 2), 3
    a, b = b, a
    first, *middle, last = [1, 2, 3, 4]
    top, bottom = x
    assert (rows, columns, a, b, c, first, middle, last) == (2, 3, 2, 1, 3, 1, [2, 3], 4)
    assert (top + bottom).sum() == 5


def check_list_grows_on_data(x: Tensor):
    kept = []
    for value in x.flatten():
        if value > 0:
            kept.append(value * 2)
    assert len(kept) == 4 and torch.stack(kept).sum() == 26


def check_loop_sees_its_list_change(x: Tensor, n: int):
    queue = [1]
    for node in queue:
        if node < 2 * n:
            queue.extend([2 * node, 2 * node + 1])
    assert queue == list(range(1, 12))
    halves = [x.sum()]
    for i, value in enumerate(halves):
        if value < 1:
            break
        halves.append(value / 2)
    assert i == 3 and halves[-1] == 0.625
    items = [1, 2, 3, 4]
    for item in items:
        items.remove(item)
    assert items == [2, 4]


def check_long_loop_fills_list(x: Tensor):
    states = []
    h = x[0]
    for _ in range(500):
        h = h + 1
        states.append(h)
    assert torch.stack(states).shape == (500, 3) and states[-1][0] == 501


def check_contexts(x: Tensor):
    w = x.clone().requires_grad_()
    with torch.no_grad():
        y = w * 2
    assert not y.requires_grad and (w * 2).requires_grad


def check_variable_changes_kind(x: Tensor):
    total = 0
    for i in range(200):
        total = total + x[0, 0] * i
    assert total == 19900
