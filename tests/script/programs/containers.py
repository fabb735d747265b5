# ruff: noqa
import torch
from torch import Tensor
from typing import Dict, List


def check_list_methods(x: Tensor, n: int):
    items = [3, 1, 2]
    items.append(n)
    items.extend((5, 6))
    items.insert(0, 9)
    items.remove(1)
    assert items == [9, 3, 2, 3, 5, 6] and items.pop() == 6 and items.pop(0) == 9
    assert (
        items.count(3) == 2
        and items.index(2) == 1
        and 5 in items
        and 7 not in items
        and 2 in {1, 2}
    )
    other = items.copy()
    other.reverse()
    items.sort(reverse=True)
    assert other == [5, 3, 2, 3] and items == [5, 3, 3, 2]


def check_list_slices():
    items = list(range(6))
    assert items[1:-1:2] == [1, 3] and items[::-1][0] == 5 and items[10:] == []
    items[1:3] = [7]
    items[-1] += 10
    assert items == [0, 7, 3, 4, 15] and [0] * 2 + [1] == [0, 0, 1] and 2 * [1] == [1, 1]


def check_lists_are_shared():
    first = [1]
    second = first
    second += [2]
    grid = [[0] * 2 for _ in range(2)]
    grid[0][1] = 5
    assert first == [1, 2] and first is second and grid == [[0, 5], [0, 0]]
    second *= 2
    table = {"a": 1}
    alias = table
    alias |= {"b": 2}
    assert first == [1, 2, 1, 2] and table == {"a": 1, "b": 2}


def check_comprehensions(x: Tensor):
    assert [i * j for i in range(3) if i for j in range(i + 1) if j != 1] == [0, 0, 4]
    assert {k: v for k, v in zip("ab", [1, 2])} == {"a": 1, "b": 2}
    assert sum(v * v for v in x.shape) == 13
    assert [v for v in x[0].tolist() if v > 0] == [1, 3]


def check_dicts(x: Tensor):
    table: Dict[str, Tensor] = {"a": x}
    table["b"] = x + 1
    table.update({"c": x})
    assert list(table) == ["a", "b", "c"] and "b" in table and table.get("z") is None
    assert sum([v.sum() for v in table.values()]) == 21 and table.pop("z", 4) == 4
    del table["a"]
    assert [k for k, _ in table.items()] == ["b", "c"] and len(table) == 2
    counts = {}
    for key in [(1, 2), (3, 4), (1, 2)]:
        counts[key] = counts.get(key, 0) + 1
    assert counts.setdefault(5, 0) == 0 and counts.popitem() == (5, 0)
    assert counts == {(1, 2): 2, (3, 4): 1} and dict(a=1) | dict([("b", 2)]) == {"a": 1, "b": 2}


def check_dict_with_keys_from_data(x: Tensor):
    counts: Dict[int, int] = {}
    for value in (x.flatten().long() % 2).tolist():
        counts[value] = counts.get(value, 0) + 1
    assert counts[0] == 3 and counts[1] == 3


def check_iteration_helpers(x: Tensor):
    assert list(enumerate("ab", start=1)) == [(1, "a"), (2, "b")]
    assert list(zip(*[(1, 2), (3, 4)])) == [(1, 3), (2, 4)]
    assert [i + int(a + b) for i, (a, b) in enumerate(zip(x[0], x[1]))] == [5, 4, -1]
    assert list(map(abs, [-1, 2])) == [1, 2] and list(filter(None, [0, 3])) == [3]
    assert list(reversed([1, 2])) == [2, 1] and tuple([1]) == (1,) and len(list(x)) == 2


def check_extremes(x: Tensor, n: int, t: float):
    assert max(1, n, 2) == 3 and min([4, t, 2]) == 0.5 and max([], default=7) == 7
    assert max(["a", "ccc", "bb"], key=len) == "ccc" and min((2, 1), (1, 5)) == (1, 5)
    assert max(x[0]) == 3 and min(x[0, 0], x[1, 2]) == -6 and max(x.sum(), 0) == 5
    assert any([False, n > 2]) and not all([True, t > 1]) and all([])


def check_sorting(x: Tensor):
    assert sorted(x.flatten().tolist()) == [-6, -2, 1, 3, 4, 5]
    assert sorted(["b", "ab", "a"]) == ["a", "ab", "b"]
    pairs = [(1, "x"), (0, "y"), (1, "z")]
    assert sorted(pairs, key=lambda p: p[0], reverse=True) == [(1, "x"), (1, "z"), (0, "y")]


def check_index_from_data(x: Tensor):
    names = [10, 20, 30]
    assert names[int(x[0].argmax())] == 30 and names[x[1].argmax()] == 20


def check_ranges_and_slices():
    assert range(10)[2:8:2] == range(2, 8, 2) and range(3)[::-1] != [2, 1, 0]
    assert list(range(1, 10, 2)[::-2]) == [9, 5, 1] and len(range(3)[5:]) == 0
    assert slice(1) == slice(1) != slice(2) and ... is ...
