"""Seeded modules that assign, alias and write their attributes at random, against eager PyTorch.

A range of seeds may be given, as in `python test_generated_state.py 0 1000`.
"""

import linecache
import random
import sys
import textwrap
import unittest

import irjit
import torch
from saving import ENGINES, ArchiveTest, load, needs_torchscript, scripted

SEEDS = range(100)

MODULE = """
from typing import List, Optional
import torch

class Generated{seed}(torch.nn.Module):
    items: List[torch.Tensor]
    maybe: Optional[torch.Tensor]

    def __init__(self):
        super().__init__()
        self.grid = torch.arange(9.0).view(3, 3)
        self.a = torch.zeros(3)
        self.b = {second}
        self.c = torch.full((3,), 2.0)
        self.items, self.maybe, self.count = [torch.ones(3)], None, 0

    def forward(self, x):
{body}
        return torch.stack([self.a, self.b, self.c, self.items[0], self.items[-1]]), self.grid * 1
"""

STATEMENTS = [
    "{a} = {b}",
    "{a} = {b} + x",
    "{a} = x * 2",
    "{a}.add_(x)",
    "{a}.mul_(0.5)",
    "{a}, {b} = {b}, {a}",
    "{a} = {b}.detach()",
    "{a} = {b}.view(3)",
    "{a} = self.grid[2]",
    "{a} = self.grid[:, 1]",
    "self.grid = torch.stack([{a}, {b}, x])",
    "self.grid = self.grid.t()",
    "self.grid.add_(1)",
    "self.items.append({a})",
    "{a} = self.items[-1]",
    "self.items[0] = {a}",
    "self.items[0].sub_(x)",
    "self.count += 1",
    "{a} = {b} * self.count",
    "self.maybe = {a}",
    "self.maybe = None",
    "maybe = self.maybe\nif maybe is not None:\n    maybe.add_(1)",
    "for _ in range(self.count % 3):\n    {a} = {b} + 1",
]
CONDITIONS = ["x[0] > 0", "x[1] < 0", "self.count % 2 == 0"]


def statement(chance):
    a, b = (f"self.{chance.choice('abc')}" for _ in range(2))
    text = chance.choice(STATEMENTS).format(a=a, b=b)
    if chance.random() < 0.25:
        return f"if {chance.choice(CONDITIONS)}:\n{textwrap.indent(text, '    ')}"
    return text


def generate(seed):
    """The class, and its source."""
    chance = random.Random(seed)
    body = "\n".join(statement(chance) for _ in range(chance.randint(2, 5)))
    second = chance.choice(["torch.ones(3)", "self.a", "self.grid[1]"])
    source = MODULE.format(seed=seed, second=second, body=textwrap.indent(body, " " * 8))
    path, names = f"<generated {seed}>", {"__name__": __name__}
    linecache.cache[path] = (len(source), None, source.splitlines(True), path)
    exec(compile(source, path, "exec"), names)
    return names[f"Generated{seed}"], source


@needs_torchscript
class Generated(ArchiveTest):
    def test_four_calls_in_a_row(self):
        refusals = 0
        for seed in SEEDS:
            torch.manual_seed(seed)
            kind, source = generate(seed)
            inputs, module, archive = torch.randn(4, 3), kind(), scripted(kind())
            wanted = [module(x.clone()) for x in inputs]
            for engine in ENGINES:
                with self.subTest(source, engine=engine):
                    ours = load(archive, engine)
                    try:
                        self.assert_same([ours(x.clone()) for x in inputs], wanted)
                    except irjit.Error as error:
                        self.assertIn("depends on data", str(error))
                        refusals += 1
        self.assertLessEqual(refusals, len(SEEDS) // 50)


if __name__ == "__main__":
    SEEDS = range(*map(int, sys.argv[1:])) if sys.argv[1:] else SEEDS
    unittest.main(argv=sys.argv[:1])
