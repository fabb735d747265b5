"""torch tensors, autograd and torch.compile, against eager PyTorch."""

import copy
import unittest
import warnings

import irjit
import torch
import torch.nn.functional as F
from irjit.torch_backend import backend
from torch import nn
from torch.testing import assert_close


def energy(x, w):
    return F.softplus(torch.sin(x) @ w), x.argmax()


class Tensors(unittest.TestCase):
    def test_a_write_reaches_the_tensor(self):
        x = torch.zeros(2, 3)
        irjit.Engine().parse("def main(x):\n    x[0] = 1\n")(x.t())
        assert_close(x, torch.tensor([[1.0, 0, 0], [1, 0, 0]]))

    def test_gradients_of_first_and_second_order(self):
        x = torch.randn(2, 3, dtype=torch.float64, requires_grad=True)
        w = torch.randn(3, 2, dtype=torch.float64, requires_grad=True)
        found = []
        for function in (energy, irjit.script(energy)):
            y, index = function(x * 2, w)
            (slope,) = torch.autograd.grad(y.square().sum(), x, create_graph=True)
            found.append((y, index, slope, torch.autograd.grad(slope.square().sum(), (x, w))))
        assert_close(found[1], found[0])

    def test_gradients_of_solvers_take_any_batch(self):
        def solutions(a, b):
            lower = a.tril() + 3 * torch.eye(2, dtype=a.dtype)
            return (
                torch.linalg.solve(lower, b)
                + torch.linalg.solve_triangular(lower, b, upper=False)
                + torch.cholesky_solve(b, lower)
                + torch.linalg.inv(lower)
            )

        compiled = irjit.script(solutions)
        for batches in (3, 3), (4, 4), (1, 1), (1, 5), (5, 1):
            inputs = [torch.rand(n, 2, 2, dtype=torch.float64, requires_grad=True) for n in batches]
            found = [torch.autograd.grad(f(*inputs).sum(), inputs) for f in (compiled, solutions)]
            assert_close(*found)

    def test_a_changed_input_is_noticed(self):
        x = torch.ones(2, 2, requires_grad=True) * 1
        y, _ = irjit.script(energy)(x, torch.ones(2, 2))
        x.add_(1)
        with self.assertRaisesRegex(RuntimeError, "modified by an inplace"):
            y.sum().backward()


@torch.library.custom_op("tests::twice", mutates_args=())
def twice(x: torch.Tensor) -> torch.Tensor:
    return x * 2


twice.register_fake(torch.empty_like)


class Compile(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(0)
        torch.compiler.reset()
        self.engine = irjit.Engine()
        self.enterContext(warnings.catch_warnings())
        warnings.filterwarnings("error", "irjit")

    def compile(self, function, **options):
        return torch.compile(function, backend=backend, options={"engine": self.engine, **options})

    def test_inference_follows_new_sizes_and_new_weights(self):
        model = nn.Sequential(nn.Linear(4, 8), nn.GELU(), nn.LayerNorm(8), nn.Flatten()).eval()
        compiled = self.compile(model)
        with torch.no_grad():
            for batch in (2, 3, 5):
                x = torch.randn(batch, 2, 4)
                assert_close(compiled(x), model(x))
                model[0].weight.data.mul_(2)
        self.assertGreater(self.engine.statistics.compilations, 0)

    @torch.no_grad()
    def test_frozen_parameters_are_each_instances_own_and_current(self):
        models = [nn.Linear(4, 8) for _ in range(3)]
        compiled = [self.compile(model, freeze=True) for model in models]
        x = torch.randn(2, 4)
        for _ in range(2):
            for model, frozen in zip(models, compiled):
                assert_close(frozen(x), model(x))
            models[0].load_state_dict(nn.Linear(4, 8).state_dict())
            models[1].bias.data = torch.randn(8)

    def test_a_mode_is_accepted(self):
        x = torch.randn(3)
        assert_close(torch.compile(torch.sin, backend=backend, mode="max-autotune")(x), x.sin())

    def test_a_view_as_another_dtype(self):
        def bits(x):
            return (x * 2).view(torch.int32) + 1

        x = torch.randn(3)
        assert_close(self.compile(bits)(x), bits(x))

    def test_an_input_with_the_negative_bit(self):
        x = torch.tensor([1 + 2j, 3 - 4j]).conj().imag
        assert_close(self.compile(lambda x: x * 2)(x), x * 2)

    def test_the_default_dtype_and_autocast(self):
        def thirds(n):
            return n / 3 + torch.full((5,), 0.1)

        linear, norm, x = nn.Linear(4, 8), nn.GroupNorm(2, 8), torch.randn(2, 4)
        with torch.autocast("cpu"):
            assert_close(self.compile(linear)(x), linear(x))
            assert_close(self.compile(norm)(linear(x)), norm(linear(x)))
        self.addCleanup(torch.set_default_dtype, torch.float32)
        torch.set_default_dtype(torch.float64)
        n = torch.arange(5)
        assert_close(self.compile(thirds)(n), thirds(n), rtol=1e-15, atol=0)

    def test_training_gives_the_same_gradients_and_buffers(self):
        layers = nn.Conv2d(2, 3, 3), nn.BatchNorm2d(3), nn.ReLU(), nn.Flatten(), nn.Linear(12, 4)
        model = nn.Sequential(*layers)
        twin = copy.deepcopy(model)
        x = torch.randn(5, 2, 4, 4)
        labels = torch.tensor([0, 3, 1, 2, 0])
        F.cross_entropy(self.compile(model)(x), labels).backward()
        F.cross_entropy(twin(x), labels).backward()
        assert_close(model.state_dict(), twin.state_dict())
        assert_close([p.grad for p in model.parameters()], [p.grad for p in twin.parameters()])

    def test_norms_of_halves_pass_on_gradients_of_their_dtype(self):
        model = nn.Sequential(nn.Conv1d(2, 4, 1), nn.GroupNorm(2, 4), nn.BatchNorm1d(4)).bfloat16()
        x = torch.randn(3, 2, 5, dtype=torch.bfloat16, requires_grad=True)
        seed = torch.randn(3, 4, 5, dtype=torch.bfloat16)
        found, expected = (torch.autograd.grad(f(x), x, seed) for f in (self.compile(model), model))
        assert_close(found, expected, rtol=0.05, atol=0.1)

    def test_grouped_attention_trains_without_a_fallback(self):
        def attend(*inputs):
            return F.scaled_dot_product_attention(*inputs, is_causal=True, enable_gqa=True)

        inputs = [torch.randn(2, heads, 5, 8, requires_grad=True) for heads in (4, 2, 2)]
        seed = torch.randn(2, 4, 5, 8)
        found = torch.autograd.grad(self.compile(attend)(*inputs), inputs, seed)
        assert_close(found, torch.autograd.grad(attend(*inputs), inputs, seed))

    def test_views_strides_and_writes_are_as_in_eager(self):
        def function(x):
            x.mul_(2)
            y = x.t() + 1
            return y, y[1], x[:, 1:]

        x = torch.randn(2, 3)
        expected = function(x.clone())
        found = self.compile(function)(x)
        assert_close(found, expected, check_stride=True)
        self.assertEqual(found[1].data_ptr(), found[0][1].data_ptr())

    def test_an_operator_that_we_lack_falls_back_with_one_warning(self):
        x = torch.randn(3)
        with warnings.catch_warnings(record=True) as caught:
            warnings.filterwarnings("always", "irjit")
            found = self.compile(lambda x: twice(twice(x.sin()).cos()) + 1)(x)
        assert_close(found, (x.sin() * 2).cos() * 2 + 1)
        self.assertEqual(sum("tests::twice" in str(each.message) for each in caught), 1)

    def test_a_wrong_index_raises_and_leaves_no_fallback(self):
        compiled = self.compile(lambda x, index: x.index_select(0, index) + 1)
        x = torch.arange(3.0)
        with self.assertRaises((IndexError, RuntimeError)):
            compiled(x, torch.tensor([7]))
        assert_close(compiled(x, torch.tensor([2])), torch.tensor([3.0]))

    def test_random_numbers_follow_the_seed(self):
        compiled = self.compile(lambda x: F.dropout(x, 0.5))
        draws = []
        for seed in (1, 1, 2):
            torch.manual_seed(seed)
            draws.append(compiled(torch.ones(64)))
        assert_close(draws[0], draws[1])
        self.assertFalse(torch.equal(draws[0], draws[2]))
