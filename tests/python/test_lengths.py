"""Calls whose sizes keep changing give eager PyTorch's results, and do not keep compiling."""

import unittest

import irjit
import torch
from torch.testing import assert_close

LENGTHS = (5, 7, 10, 6, 13, 9, 12)


def walks_unbound_rows(x):
    rows = x.unbind(0)
    state = rows[-1]
    states = []
    for before, row in zip(rows[:-1], rows[1:]):
        state = torch.tanh(state + row * before)
        states.append(state)
    return torch.stack(states) + sum(rows) + torch.stack(rows[::-1])[1:]


def grows_by_cat(x):
    out = x[:1]
    for i in range(1, len(x)):
        out = torch.cat([out, (out[-1] * 0.5 + x[i])[None]])
    return out


def uses_a_list_of_numbers(x):
    numbers = x[:, 0].tolist()
    order = x[:, 1].argsort().tolist()
    return x[order] * max(numbers) + torch.tensor([1.0] + sorted(numbers)[1:])[:, None]


def pads_sequences(x):
    sequences = [x[: len(x) % 4 + 1], x[3:], x[:4]]
    return torch.nn.utils.rnn.pad_sequence(sequences, padding_value=-1, padding_side="left")


def writes_unbound_rows(x):
    y = x.clone()
    for row in y.unbind(0):
        row.mul_(2)
    return y


def reshapes_an_unbound_row(x):
    rows = x.unbind(0)
    rows[1].unsqueeze_(0)
    return rows[1] + rows[2].storage_offset()


def differentiates_by_an_unbound_row(x):
    rows = (x.detach().requires_grad_() * 2).unbind(0)
    first = rows[0]
    return torch.autograd.grad((first * 3 + rows[0] * 2).sum(), first)[0]


def keeps_a_tuple(x):
    rows = x.unbind(0)
    return torch.tensor([isinstance(rows[1:], tuple), len(rows) > 6])


def pads_its_arguments(sequences):
    return torch.nn.utils.rnn.pad_sequence(sequences, batch_first=True)


def is_interpreted(x, index):
    digits = str(x[0, 0].item())
    near = (x @ x.T > 1).nonzero()
    pairs = (x[near[:, 0]] * x[near[:, 1]]).reshape(-1, 4).sum(1) * x[0, 0].item()
    state = x[0]
    for i in range(len(x)):
        state = torch.tanh(state + x[i])
    return torch.cat([pairs, state]) * len(digits), (x @ x.T)[index] / len(x)


def counts_and_sorts(x):
    counts = {}
    for value in x.tolist():
        counts[value % 97] = counts.get(value % 97, 0) + 1
        counts[value % 5, "pair"] = value
    counts[3.0] = counts.pop(True) + counts.pop(50) + counts.popitem()[1]
    queue = [key for key in counts if isinstance(key, int)]
    while len(queue) > 60:
        counts[queue[-1]] += counts.pop(queue.pop(0))
    ranked = sorted([(counts[key] % 3, key) for key in queue], key=lambda p: p[0], reverse=True)
    mixed = sorted([2**53 + 1, 2.0**53, -0.0, 0, True, 0.5])
    names = sorted([str(key) for key in queue] + ["é", "z"])
    counts.clear()
    for key in range(200, 240):
        counts[key] = key
    return ranked, str(mixed), names, [key in counts for key in (3, 200, 239.0)]


def scripted(function):
    engine = irjit.Engine(threads=1)
    return engine, irjit.script(function, engine=engine)


class Lengths(unittest.TestCase):
    def check(self, function, make=lambda length: torch.randn(length, 3), lengths=LENGTHS):
        torch.manual_seed(0)
        engine, compiled = scripted(function)
        for length in lengths:
            argument = make(length)
            assert_close(compiled(argument), function(argument))
        return engine.statistics

    def test_one_plan_serves_every_length(self):
        for function in (walks_unbound_rows, grows_by_cat, uses_a_list_of_numbers, pads_sequences):
            with self.subTest(function.__name__):
                statistics = self.check(function, lengths=(65, 70, 67, 80, 75, 66))
                self.assertLessEqual(statistics.compilations, 2)
                self.assertEqual(statistics.interpreted_calls, 0, statistics.interpreted_reason)

    def test_gradients_cross_unbound_rows(self):
        _, compiled = scripted(walks_unbound_rows)
        for length in LENGTHS[:3]:
            x = torch.randn(length, 3, requires_grad=True)
            expected = torch.autograd.grad(walks_unbound_rows(x).sum(), x)
            assert_close(torch.autograd.grad(compiled(x).sum(), x), expected)

    def test_unbound_rows_are_still_a_tuple_of_views(self):
        for function in (
            writes_unbound_rows,
            reshapes_an_unbound_row,
            differentiates_by_an_unbound_row,
            keeps_a_tuple,
        ):
            with self.subTest(function.__name__):
                self.assertLessEqual(self.check(function).compilations, 3)

    def test_a_new_length_is_interpreted_until_it_recurs(self):
        statistics = self.check(writes_unbound_rows, lengths=(2, 3, 4) + (5,) * 12)
        self.assertEqual((statistics.compilations, statistics.interpreted_calls), (4, 7))
        self.assertIn("one length at a time", statistics.interpreted_reason)

    def test_so_is_a_list_of_a_new_length(self):
        def sequences(count):
            return [torch.randn(i % 4 + 1, 2) for i in range(count)]

        self.assertEqual(self.check(pads_its_arguments, sequences).compilations, 3)


class Interpreter(unittest.TestCase):
    def test_subgraphs_of_all_sizes_share_their_code_but_not_their_errors(self):
        torch.manual_seed(0)
        engine, compiled = scripted(is_interpreted)
        counts = []
        for length in (400, 431, 377, 502, *range(379, 500, 6)):
            x, index = torch.randn(length, 8).double(), torch.arange(70)
            assert_close(compiled(x, index), is_interpreted(x, index))
            counts.append(engine.statistics.compilations)
        self.assertEqual(engine.statistics.interpreted_calls, len(counts))
        self.assertGreater(counts[0], 0)
        # A cheap subgraph is compiled only once its runs have added up to the cost of that.
        self.assertLessEqual(counts[-1], counts[3] + 2, counts)
        with self.assertRaisesRegex(irjit.Error, "413"):
            compiled(torch.randn(413, 8).double(), torch.arange(70) * 6)

    def test_long_dicts_and_lists(self):
        x = torch.arange(3000) * 7919 % 10007
        self.assertEqual(scripted(counts_and_sorts)[1](x), counts_and_sorts(x))
