"""What a call changes in a module lasts to the next, as it does in PyTorch."""

from typing import Dict, List, NamedTuple, Optional, Tuple

import torch
from saving import ArchiveTest, exported, load, needs_torchscript, saved, scripted, traced
from torch import Tensor, nn


def steps(count=4, size=3):
    return [(torch.randn(size),) for _ in range(count)]


class RowOfBuffer(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("history", torch.zeros(2, 3))
        self.register_buffer("newest", self.history[1])
        self.register_buffer("column", self.history.t()[2])

    def forward(self, x):
        self.history.add_(x)
        self.newest.mul_(2)
        return self.newest.clone(), self.column.clone(), self.history.clone()


class Overlapping(nn.Module):
    """Neither buffer covers the other."""

    def __init__(self):
        super().__init__()
        line = torch.arange(7.0)
        self.register_buffer("early", line[1:4])
        self.register_buffer("late", line[3:6])
        self.register_buffer("repeated", torch.ones(1).expand(3))

    def forward(self, x):
        self.late.add_(x)
        self.repeated[0].add_(1)
        return self.early * self.repeated


class Total(nn.Module):
    def __init__(self):
        super().__init__()
        self.total = torch.zeros(3)

    def forward(self, x):
        self.total.add_(x)
        return self.total.clone()


class Transposed(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("grid", torch.arange(6.0).reshape(3, 2).t())

    def forward(self, x):
        self.grid.t().reshape(-1).add_(1)
        self.grid.contiguous().zero_()
        return self.grid * x


class SharedStorage(ArchiveTest):
    @needs_torchscript
    def test_in_scripted_and_traced_modules(self):
        for kind in (RowOfBuffer, Overlapping):
            self.assert_calls(scripted(kind()), kind(), steps())
            self.assert_as_loaded(traced(kind(), torch.ones(3)), steps())

    def test_in_an_exported_program(self):
        self.assert_calls(exported(RowOfBuffer(), torch.ones(3)), RowOfBuffer(), steps())

    def test_a_written_buffer_keeps_its_strides(self):
        self.assert_calls(exported(Transposed(), torch.ones(3)), Transposed(), steps())

    def test_an_exported_buffer_may_be_resized(self):
        class Latest(nn.Module):
            def __init__(self):
                super().__init__()
                self.register_buffer("latest", torch.zeros(0))

            def forward(self, x):
                before = self.latest.sum()
                self.latest.resize_(3).copy_(x)
                return before

        self.assert_calls(exported(Latest(), torch.ones(3)), Latest(), steps())

    def test_a_gradient_passes_from_a_buffer_to_its_view(self):
        x = torch.ones(3, requires_grad=True)
        _, column, _ = load(exported(RowOfBuffer(), torch.ones(3)))(x)
        self.assert_same(torch.autograd.grad(column.sum(), x), [torch.tensor([0.0, 0.0, 1 + 2])])

    def test_each_name_shows_the_state(self):
        module, ours = RowOfBuffer(), load(exported(RowOfBuffer(), torch.ones(3)))
        ours(torch.ones(3))
        module(torch.ones(3))
        for name, buffer in module.named_buffers():
            self.assert_same(ours.weight(name), buffer)

    @needs_torchscript
    def test_a_write_to_a_traced_constant_lasts(self):
        self.assert_as_loaded(traced(Total(), torch.ones(3)), steps())


class Aliases(nn.Module):
    def __init__(self):
        super().__init__()
        self.a, self.b, self.c = torch.zeros(3), torch.ones(3), torch.zeros(2)

    def forward(self, x):
        self.a.add_(x)
        return self.a.clone(), self.b.clone(), self.c.clone(), self.a is self.b

    @torch.jit.export
    def join(self, x):
        self.a = x * 2
        self.b = self.a

    @torch.jit.export
    def swap(self):
        self.a, self.b = self.b, self.a

    @torch.jit.export
    def view(self):
        self.c = self.a[1:]

    @torch.jit.export
    def replace(self, x):
        self.a = x + 1

    @torch.jit.export
    def cut(self, x):
        whole = torch.stack([x, -x]).t() * 1
        self.a, self.b, self.c = whole[:, 0], whole[:, 1], whole[2]


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.h = self.c = torch.zeros(3)

    def forward(self, x):
        self.h = self.h + x
        self.c = self.c - self.h
        return self.h, self.c


class Entry(NamedTuple):
    value: Tensor
    count: int


class Containers(nn.Module):
    cache: Optional[Tensor]
    seen: List[Tensor]
    counts: Dict[str, List[int]]
    pair: Tuple[Tensor, Tensor]
    last: Optional[Entry]
    limit: Optional[int]

    def __init__(self):
        super().__init__()
        self.cache, self.last, self.limit = None, None, 2
        self.seen = [torch.zeros(3)]
        self.counts = {"calls": [0]}
        self.pair = (torch.zeros(3), torch.ones(3))
        self.word = ""

    def note(self, items: List[Tensor], x):
        items.append(x * 2)

    def forward(self, x):
        cache, last, limit = self.cache, self.last, self.limit
        self.cache = x[None] if cache is None else torch.cat([cache, x[None]])
        self.note(self.seen, x)
        self.counts["calls"][0] += 1
        self.counts[self.word] = [len(self.seen)]
        self.pair = (self.pair[1], self.pair[0] + x)
        self.last = Entry(x + 1, 0 if last is None else last.count + 2)
        self.limit = 5 if limit is None else None
        self.word += "a"
        return self.cache, self.seen, self.counts, self.pair, last, limit, self.word


class Resized(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("grid", torch.arange(6.0).reshape(2, 3))
        self.register_buffer("least", torch.zeros(0))

    def forward(self, x):
        before = self.least.sum()
        self.least.resize_(x.shape).copy_(x)
        return self.grid.t_().mul_(2).clone(), before


class Recurrence(nn.Module):
    shown: Optional[Tensor]

    def __init__(self):
        super().__init__()
        self.register_buffer("initial", torch.ones(3))
        self.hidden, self.shown = torch.ones(3), None
        self.calls = 0

    def forward(self, x):
        self.calls += 1
        y = torch.tanh(self.hidden * x)
        self.hidden = self.initial if x[0] > 0 else y
        return y * self.calls

    @torch.jit.export
    def show(self, x):
        self.shown = x.exp()
        return x * x

    @torch.jit.export
    def clear(self):
        self.initial.zero_()
        return self.hidden.clone()


@needs_torchscript
class Attributes(ArchiveTest):
    def test_aliases_and_views_last_until_they_are_replaced(self):
        x = torch.arange(3.0)
        changes = [("swap",), ("view",), ("join", x), ("view",), ("replace", x), ("cut", x)]
        changes.append(("swap",))
        self.assert_scripted(Aliases(), [call for change in changes for call in (change, (x,))])

    def test_attributes_that_start_as_one_tensor_come_apart(self):
        self.assert_scripted(Tied(), steps())

    def test_a_view_keeps_the_tensor_that_was_replaced(self):
        class Replaced(RowOfBuffer):
            def forward(self, x):
                self.history = torch.stack([x, x])
                return self.newest + 1

        module = Replaced()
        del module.column
        self.assert_calls(scripted(module), module, steps(2))

    def test_containers_shapes_and_kinds_may_change(self):
        self.assert_scripted(Containers(), steps())

    def test_a_tensor_keeps_the_shape_that_it_was_given_in_place(self):
        self.assert_scripted(Resized(), steps())

    def test_a_list_under_two_names_is_one(self):
        class Twice(nn.Module):
            def __init__(self):
                super().__init__()
                self.first, self.second = [1], [2]

            def forward(self, x):
                self.first.append(3)
                length = len(self.second)
                self.second = self.first
                return x * length

        module = torch.jit.script(Twice())
        self.assert_as_loaded(saved(torch.jit.save, module), steps(3))
        module(torch.ones(3))
        self.assert_as_loaded(saved(torch.jit.save, module), steps(3))

    def test_an_alias_that_data_decides_is_right_or_refused(self):
        calls = [(torch.full((3,), sign),) for sign in (-1.0, 1.0, -1.0, 1.0)]
        self.assert_scripted(Recurrence(), calls)
        ours = load(scripted(Recurrence()), "compiled")
        ours(*calls[1])
        with self.refuses("depends on data"):
            ours.function("clear")()

    def test_a_history_that_is_only_stored_does_not_stop_the_next_backward(self):
        show = load(scripted(Recurrence()), "compiled").function("show")
        for _ in range(3):
            x = torch.randn(3, requires_grad=True)
            show(x).sum().backward()
            self.assert_same(x.grad, 2 * x.detach())
