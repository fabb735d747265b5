"""Operators that take a procedure once a row is long or its length symbolic, held to PyTorch."""

import inspect
import math
import unittest

import irjit
import torch
from torch.testing import assert_close

COMPILED, INTERPRETED = irjit.Engine(threads=3), irjit.Engine(interpret=True)
LENGTHS = (5003, 70001, 64, 33, 2)


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def patterns(length):
    """Rows that are random, full of ties, sorted, reversed, constant, or partly or wholly NaN."""
    random = torch.randn(length, generator=seeded())
    rising = random.sort().values
    ties = (3 * random).round()
    rows = [random, ties, rising, rising.flip(0), rising.round(), 0 * random]
    return torch.stack([*rows, ties.log(), random + math.nan])


def ranks(x):
    middle = (x.size(1) + 1) // 2
    return x.median(1), x[:-1].T.nanmedian(0), x.kthvalue(middle), x.kthvalue(x.size(1))


def runs(x):
    return x.unique_consecutive(True, True), x.unique_consecutive(), x[1:].unique(True, True, True)


def positions(mask):
    counts = mask.long().cumsum(0) % 11 * mask
    few, many = mask.nonzero_static(size=40), mask.nonzero_static(size=len(mask))
    return mask.nonzero(), few, many, torch.repeat_interleave(counts)


def segments(x, offsets):
    kinds = ["sum", "mean", "prod", "max", "min"]
    found = [torch.segment_reduce(x, kind, offsets=offsets, axis=1) for kind in kinds]
    return [*found, torch.segment_reduce(x, "max", offsets=offsets, axis=1, initial=0.5)]


def triangles(x):
    return torch.triu_indices(*x.shape, 2), torch.tril_indices(*x.shape, -3)


def constant_positions(x):
    mask = torch.arange(5000) % 7 == 0
    fewer, more = mask.nonzero_static(size=300), mask.nonzero_static(size=400)
    return x + fewer.sum(), fewer, more, x.diff(int(mask.nonzero()[1]) - 5)


def mapped_medians(x):
    return torch.func.vmap(lambda row: row.median(0).values)(x)


class LongRows(unittest.TestCase):
    def agree(self, function, cases, tolerance=0):
        """The first case is compiled with its sizes as constants, and is interpreted too."""
        compiled = irjit.script(engine=COMPILED)(function)
        calls = [(compiled, case) for case in cases]
        for call, case in [*calls, (irjit.script(engine=INTERPRETED)(function), cases[0])]:
            with self.subTest(shape=case[0].shape, dtype=case[0].dtype):
                wanted = function(*case)
                assert_close(call(*case), wanted, rtol=tolerance, atol=tolerance, equal_nan=True)

    def test_order_statistics(self):
        integers = (patterns(99)[:6] * 2**60).long()
        rows = [*map(patterns, [37, 501, 5003, 3, 2]), integers, integers.remainder(251).byte()]
        self.agree(ranks, [(x,) for x in rows])
        self.agree(mapped_medians, [(patterns(37),)])

    def test_runs(self):
        rows = [patterns(length)[:6].flatten() for length in [701, 5003, 1]]
        rows += [rows[0][:0], rows[0].long() + 2**60, rows[0] > 0]
        self.agree(runs, [(x,) for x in rows])

    def test_each_nan_is_a_run_and_a_run_shows_its_first_zero(self):
        def values(x):
            return x.unique_consecutive()

        x = torch.tensor([math.nan, math.nan, -0.0, 0.0, 1.0]).repeat(1000)
        found = irjit.script(engine=COMPILED)(values)(x)
        assert_close(1 / found, 1 / values(x), equal_nan=True)

    def test_positions(self):
        masks = [
            torch.rand(length, generator=seeded()) < share
            for length in (*LENGTHS, 0)
            for share in [0.5, 0, 0.01, 1]
        ]
        self.agree(positions, [(mask,) for mask in masks])

    def test_triangles(self):
        shapes = [(120, 90), (90, 130), (3, 2), (200, 2), (0, 5)]
        self.agree(triangles, [(torch.ones(shape),) for shape in shapes])

    def test_positions_in_a_constant_mask_are_constants(self):
        x = torch.randn(9, generator=seeded())
        self.agree(constant_positions, [(x,)])
        function = COMPILED.parse("import torch\n" + inspect.getsource(constant_positions)).entry
        self.assertNotIn("procedure", function.dump("fused", x))

    def segment_case(self, length):
        x = 1 + torch.randn(2, length, dtype=torch.float64, generator=seeded()) / 100
        offsets = torch.randint(length + 1, (2, 40), generator=seeded()).sort().values
        return x, offsets

    def test_segments(self):
        cases = [self.segment_case(length) for length in LENGTHS]
        for x, _ in cases:
            x[0, x.size(1) // 2], x[1, x.size(1) // 3] = math.nan, math.inf
        self.agree(segments, cases, 1e-10)

    def test_gradients_of_segments(self):
        x, offsets = self.segment_case(4200)
        x = x.round(decimals=2).requires_grad_()
        seeds = list(torch.randn(6, 2, 39, dtype=x.dtype, generator=seeded()))
        found, wanted = [
            torch.autograd.grad(function(x, offsets), x, seeds)
            for function in [irjit.script(engine=COMPILED)(segments), segments]
        ]
        assert_close(found, wanted)
