# ruff: noqa
import torch
from torch import Tensor


def gather(*values, last=None):
    return values


def check_arguments():
    log = []
    gather(last=log.append(1), *[log.append(2)])
    assert log == [2, 1]
    assert [*log, log.pop()] == [2, 1, 1] and gather(*log, log.pop()) == (2, 2)


def check_fields_of_a_string():
    items = [1, 2]
    assert f"{items} {items.pop()} {items}" == "[1, 2] 2 [1]"


def check_decorators_come_before_defaults():
    log = []

    def noting(number):
        log.append(number)
        return lambda function: function

    @noting(1)
    @noting(2)
    def function(value=log.append(3)):
        pass

    assert log == [1, 2, 3]


class Counter:
    count = 0

    def bump(self):
        self.count += 1
        return True


def check_any_stops_early():
    counter, entries = Counter(), {1: 1, 2: 2}
    assert any(counter.bump() for _ in range(3)) and counter.count == 1
    assert any(entries.popitem() for _ in range(2)) and entries == {1: 1}
    pairs = zip([1, 2], [1, 2])
    assert all(a == b for a, b in pairs)


def check_comparisons_of_tensors(x: Tensor):
    assert isinstance(x[0, 0] < 2 < x[0, 2], Tensor) and isinstance(x[0, 0] > 2 < 3, Tensor)
    assert x[0, 0] not in {1, 2}
    smaller = min(x[0, 0], x[0, 1])
    smaller += 1
    assert x[0, 1] == -1


def check_contexts():
    with torch.no_grad() as entered:
        assert entered is None
    was_enabled = torch.is_grad_enabled()
    _ = torch.set_grad_enabled(False)
    assert not torch.is_grad_enabled() and not torch.jit.is_scripting()
    torch.set_grad_enabled(was_enabled)
