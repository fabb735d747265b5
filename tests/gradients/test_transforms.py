"""Compares torch.func and the gradients of loops with eager PyTorch."""

import runpy
import unittest
from pathlib import Path

import torch
from torch.utils._pytree import tree_leaves, tree_map

import irjit

SCRIPT = Path(__file__).with_name("transformed.py")
HELPERS = ("network", "steps", "gradient_of_a_cell")
# These are called again, which compiles them for symbolic sizes.
RESIZED = ("gradients_by_a_dict", "rows_index_and_sort", "recurrent_cell_with_projections")


def row_by_row(function):
    """PyTorch's vmap refuses branches on data, and runs effects once."""
    return lambda x: tree_map(
        lambda *rows: torch.stack(rows), *[function(x[i]) for i in range(len(x))]
    )


def results_of(function, rows):
    generator = torch.Generator().manual_seed(rows)
    x, w = (torch.randn(n, 3, dtype=torch.float64, generator=generator) / 2 for n in (rows, 3))
    sources = [x.requires_grad_(), w.requires_grad_()]
    outputs = tree_leaves(function(*sources))
    total = sum(y.sin().sum() for y in outputs)
    return outputs + list(torch.autograd.grad(total, sources, materialize_grads=True))


def eager_functions():
    functions = {}
    for name, function in runpy.run_path(str(SCRIPT)).items():
        if getattr(function, "__module__", "") == "<run_path>" and name not in HELPERS:
            functions[name] = function
    return functions


class Transforms(unittest.TestCase):
    def check(self, engine, sizes_of):
        module = engine.load(SCRIPT)
        for name, eager in eager_functions().items():
            eager.__globals__["vmap"] = row_by_row if name.endswith("_by_row") else torch.vmap
            function = module.function(name)
            for rows in sizes_of(name):
                with self.subTest(name, rows=rows):
                    torch.testing.assert_close(results_of(function, rows), results_of(eager, rows))

    def test_compiled(self):
        self.check(irjit.Engine(cache_folder=""), lambda name: (4, 5) if name in RESIZED else (4,))

    def test_only_the_recurrence_multiplies_in_a_loop(self):
        function = irjit.load(SCRIPT).function("gradient_of_a_cell")
        text = function.dump("after=distribute-loops", torch.zeros(4, 3), torch.zeros(3, 3))
        inside = [line for line in text.splitlines() if line.startswith("      ")]
        # Each direction has two matmuls with the state.
        self.assertEqual(sum("prim::matmul" in line for line in inside), 4)

    def test_branches_stack_no_whole_buffer(self):
        function = irjit.load(SCRIPT).function("second_order_through_branches")
        text = function.dump("after=simplify", torch.zeros(70, 3), torch.zeros(3, 3))
        self.assertTrue("(700, 3" in text)
        self.assertNotRegex(text, r"\((699|700), 700, 3")

    def test_interpreted(self):
        self.check(irjit.Engine(cache_folder="", interpret=True), lambda name: (2,))


if __name__ == "__main__":
    unittest.main()
