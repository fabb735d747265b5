# ruff: noqa
import torch
from torch import Tensor


def check_a_generator_runs_as_it_is_used(x: Tensor):
    y = x[0].clone()
    for total in (y.sum() for _ in range(2)):
        y += total
    assert y.tolist() == [11, 8, 13]
    factor = 1
    scaled = (factor * k for k in range(3))
    factor = 10
    assert list(scaled) == [0, 10, 20] and list(scaled) == []


def check_generators_with_several_clauses(x: Tensor, n: int):
    pairs = ((a, b) for a in range(n) if a != 1 for b in range(a + 1) if b != 1)
    assert next(pairs) == (0, 0) and [*pairs] == [(2, 0), (2, 2)] and next(pairs, None) is None
    seen = []
    seen.extend(k for k in [1, 2, 1, 3] if k not in seen)
    assert seen == [1, 2, 3]


def check_consumers_stop_early():
    calls = []

    def is_large(k):
        calls.append(k)
        return k > 1

    assert any(is_large(k) for k in range(5)) and calls == [0, 1, 2]
    numbers = iter(range(6))
    assert 2 in numbers and next(numbers) == 3
    for k in numbers:
        break
    assert list(numbers) == [5]


def check_zip_map_and_their_like_are_used_once(x: Tensor):
    items = [1, 2]
    pairs, doubles, numbered = zip(items, "abc"), map(lambda k: 2 * k, items), enumerate(items, 1)
    odd, backwards = filter(lambda k: k % 2, items), reversed(items)
    items.append(3)
    assert list(pairs) == [(1, "a"), (2, "b"), (3, "c")] and list(pairs) == []
    assert sum(doubles) == 12 and sum(doubles) == 0 and dict(numbered) == {1: 1, 2: 2, 3: 3}
    assert tuple(odd) == (1, 3) and list(backwards) == [2, 1]
    assert x.permute(*reversed(range(2))).shape == (3, 2)


def check_zip_takes_from_its_iterators_in_turn():
    numbers = iter(range(7))
    assert [pair for pair in zip(numbers, numbers)] == [(0, 1), (2, 3), (4, 5)]
    numbers = iter(range(5))
    assert list(zip(numbers, "ab")) == [(0, "a"), (1, "b")] and list(numbers) == [3, 4]


def check_a_long_loop_over_an_iterator(x: Tensor):
    total = x[0]
    for value in map(lambda k: k % 2, range(2000)):
        total = total + value
    assert total.tolist() == [1001, 998, 1003]


def check_views_of_a_dict_follow_it():
    table = {"a": 1}
    keys, values = table.keys(), table.values()
    table["b"] = 2
    assert list(keys) == ["a", "b"] and len(values) == 2 and "b" in keys
    seen = []
    for key, value in table.items():
        table["b"] = 5
        seen.append(value)
    assert seen == [1, 5] and keys == {"b": 0, "a": 0}.keys() and keys != ["a", "b"]


def grow(queue, k):
    if k < 3:
        queue += [k + 1]


def check_a_loop_follows_its_list(x: Tensor):
    queue = [0]
    for position, k in enumerate(queue):
        grow(queue, k)
    assert queue == [0, 1, 2, 3] and position == 3
    alias = queue
    assert [alias.pop() for _ in queue] == [3, 2]


class Deck:
    def __len__(self):
        return 2

    def __getitem__(self, index):
        return index

    def __iter__(self):
        return iter([7, 8, 9])


def check_an_object_gives_its_own_iterator():
    assert [card for card in Deck()] == [7, 8, 9] and list(Deck()) == [7, 8, 9]


def check_lists_are_not_tuples(x: Tensor):
    assert [1] != (1,) and (1, 2) not in [[1, 2]] and x.shape == (2, 3) and x.shape != [2, 3]
    assert isinstance(x.shape, tuple) and not isinstance(x.unbind(), list)
    assert isinstance(x.shape[1:], torch.Size) and not isinstance((2, 3), torch.Size)
    shape = kept = x.size()
    shape += (1,)
    assert kept == (2, 3) and x.new(x.shape).shape == kept and str(kept) == "torch.Size([2, 3])"


def check_rows_are_taken_when_a_loop_starts():
    square = torch.arange(4).reshape(2, 2)
    seen = []
    for row in square:
        seen.append(row.tolist())
        square.t_()
    assert seen == [[0, 1], [2, 3]]
    for row in reversed(square):
        row += 10
    assert square.tolist() == [[0, 1], [2, 3]] and reversed(square).tolist() == [[2, 3], [0, 1]]
