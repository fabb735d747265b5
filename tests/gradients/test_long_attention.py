"""Compares attention that is computed in blocks, and its gradients, with eager PyTorch."""

import runpy
import unittest
from pathlib import Path

import torch

import irjit

SCRIPT = Path(__file__).with_name("attended.py")
EAGER = runpy.run_path(str(SCRIPT))


def operands(length, keys=None, batch=1):
    generator = torch.Generator().manual_seed(length)
    shapes = [(batch, 2, count, 8) for count in (length, keys or length, keys or length)]
    return [torch.randn(shape, dtype=torch.float64, generator=generator) for shape in shapes]


def results_of(function, given):
    sources = [x.clone().requires_grad_() for x in given]
    output = function(*sources)
    return [output, *torch.autograd.grad(output.sin().sum(), sources)]


class LongAttention(unittest.TestCase):
    def check(self, name, *calls):
        function = irjit.Engine(cache_folder="").load(SCRIPT).function(name)
        for given in calls:
            got, want = results_of(function, given), results_of(EAGER[name], given)
            torch.testing.assert_close(got, want, equal_nan=True, rtol=1e-5, atol=1e-6)

    def test_causal_at_symbolic_lengths(self):
        self.check("causal", operands(520, batch=5), operands(300, batch=5), operands(3, batch=5))

    def test_window_with_rows_that_see_nothing(self):
        self.check("window_with_grouped_heads", operands(640, 530))

    def test_hidden_operands_that_are_not_finite_still_count(self):
        spoiled = operands(512)
        spoiled[2][0, 1, -1, 3] = torch.nan
        self.check("written_out_with_a_bias", operands(512), spoiled)

    def test_added_mask(self):
        self.check("added_mask_hides_whole_rows", operands(512, batch=2))

    def test_unmasked_with_ragged_sizes(self):
        self.check("unmasked_with_narrow_values", operands(515, 601))

    def test_gradients_of_a_scale_and_a_bias(self):
        self.check("learned_scale_and_bias", operands(130, batch=2))

    def test_scores_that_a_batch_shares(self):
        self.check("one_batch_of_scores_for_many_values", operands(128, batch=2))

    def test_second_derivatives(self):
        self.check("slopes_of_causal", operands(150))

    def test_no_kernel_stores_all_scores(self):
        for name in ["gradients", "learned_gradients"]:
            text = irjit.load(SCRIPT).function(name).dump("fused", *operands(600))
            kernels = [line.split(" = ")[0] for line in text.splitlines() if "::group" in line]
            self.assertIn("600, 8", "".join(kernels))
            self.assertNotIn("600, 600", "".join(kernels))

    def test_both_passes_drop_the_same_scores(self):
        """The loss has degree 2 in the values, so their gradient says what it was."""
        module, given = irjit.load(SCRIPT), operands(600)
        loss = module.function("dropped_loss").call(given, seed=1)
        gradient = module.function("gradients").call(given, seed=1)[2]
        torch.testing.assert_close((gradient * given[2]).sum(), 2 * loss)


if __name__ == "__main__":
    unittest.main()
