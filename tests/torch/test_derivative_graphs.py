"""Derivatives that make_fx has recorded, and the other graphs that transforms leave in a .pt2."""

import torch
import torch.ao.quantization.fx._decomposed
import torch.nn.functional as F
from saving import ENGINES, ArchiveTest, Wrapped, exported, load
from torch._decomp import core_aten_decompositions
from torch._higher_order_ops import scan
from torch.func import grad, hessian, jacfwd, vmap
from torch.fx.experimental.proxy_tensor import make_fx


def matrix():
    return torch.randn(3, 3, dtype=torch.float64)


def energy(x):
    smooth = [F.gelu, F.silu, F.softplus, F.elu, F.mish, F.logsigmoid, F.leaky_relu]
    image = F.pad(x[None, None], (1, 1, 1, 1), "reflect")
    terms = [f(x) for f in smooth] + [F.avg_pool2d(image, 2), x[1:, 0], x.diagonal()]
    return sum(term.square().sum() for term in terms) + F.mse_loss(x, x.T.detach())


def of_factors(x):
    return torch.det(x) + torch.slogdet(x.T)[1] + torch.linalg.solve(x, x[0].sin()).sum()


class Derivatives(ArchiveTest):
    def assert_recorded(self, function, tables=(None,)):
        for table in tables:
            graph = make_fx(lambda x: function(x), table)(matrix())
            x = matrix()
            self.assert_same(load(exported(graph, x))(x), function(x))

    def test_a_gradient_of_factorizations(self):
        self.assert_recorded(grad(of_factors), [None, core_aten_decompositions()])

    def test_a_forward_jacobian(self):
        self.assert_recorded(jacfwd(lambda x: (x.T @ x.detach()).tanh()[1:] / (x[0].detach() * 2)))

    def test_a_hessian(self):
        self.assert_recorded(hessian(lambda x: F.gelu(x).prod() + F.glu(x[:2], 0).sum()))

    def test_a_gradient_through_complex_numbers(self):
        self.assert_recorded(grad(lambda x: torch.fft.ihfft(torch.fft.hfft(x))[1:].abs().sum()))

    def test_a_gradient_of_an_lstm(self):
        lstm = torch.nn.LSTM(3, 2, batch_first=True, bidirectional=True).requires_grad_(False)

        def slopes(x):
            x = x.float()[None].requires_grad_()
            output, (_, memory) = lstm(x)
            return torch.autograd.grad(output.sin().sum() + memory.sum(), x)[0]

        self.assert_recorded(slopes)

    def test_forces_can_be_differentiated_again(self):
        x = matrix().requires_grad_()
        ours = load(exported(make_fx(grad(energy))(matrix()), matrix()))
        forces = [ours(x), grad(energy)(x)]
        self.assert_same(*forces)
        self.assert_same(*[torch.autograd.grad(force.square().sum(), x) for force in forces])


class Transforms(ArchiveTest):
    def assert_exported(self, function, x, **options):
        self.assert_calls(exported(Wrapped(function), x, **options), Wrapped(function), [(x,)])

    def test_vmap(self):
        def pairs(x):
            def row(a):
                return vmap(lambda b: (a @ b * x.sum(), b), out_dims=(0, 1))(x), x.cos()

            return vmap(row, in_dims=1, out_dims=(0, None))(x)

        self.assert_exported(pairs, matrix())

    def test_vmap_with_random_numbers_is_refused(self):
        noisy = vmap(lambda row: row + torch.rand(3), randomness="different")
        with self.refuses("vmap with random numbers"):
            load(exported(Wrapped(noisy), matrix()))

    def test_a_region_that_is_compiled_once(self):
        region = torch.compiler.nested_compile_region(lambda x: x.sin() + 1)
        self.assert_exported(lambda x: region(region(x)), matrix(), strict=True)

    def test_an_associative_scan(self):
        def scanned(x):
            return torch.ops.higher_order.associative_scan(lambda a, b: [a * b], [x], ())

        x = torch.randn(4, 2)
        self.assert_same(load(exported(Wrapped(scanned), x))(x), x.cumprod(0))

    def test_a_scan_may_have_no_steps(self):
        def sums(x):
            return scan(lambda total, row: (total + row, total * 2), torch.ones(2), x)

        x = torch.randn(3, 2)
        archive = exported(Wrapped(sums), x, dynamic_shapes=[{0: torch.export.Dim.AUTO}])
        for engine in ENGINES:
            self.assert_same(load(archive, engine)(x), sums(x))
            self.assert_same(load(archive, engine)(x[:0]), (torch.ones(2), x[:0]))

    def test_rare_dtypes_and_ints(self):
        def function(x):
            dtypes = torch.uint32, torch.uint64, torch.float8_e8m0fnu
            return [(x.abs() * 9).to(dtype).float() for dtype in dtypes], x * 2**63

        self.assert_exported(function, torch.randn(5))
        with self.refuses("an int that i64 cannot hold"):
            load(exported(Wrapped(lambda x: x < 2**63), torch.arange(2)))


def quantized_forms(x):
    ops = torch.ops.quantized_decomposed
    signed, unsigned = (-128, 127, torch.int8), (0, 255, torch.uint8)
    scales, zeros = x.abs().amax(0).double() / 200, torch.arange(4)
    groups = x.abs()[:, :2] / 50, torch.ones(3, 2, dtype=torch.int8)
    forms = [
        ("tensor", (0.05, 3, *signed), ()),
        ("tensor", (*ops.choose_qparams.tensor(x, 0, 255, 1e-7, torch.uint8), *unsigned), ()),
        ("tensor", (*ops.choose_qparams_symmetric(x, -128, 127, 1e-7, torch.int8), *signed), ()),
        ("channel", (scales, zeros, 1, *signed), ()),
        ("token", (*ops.choose_qparams_per_token(x, torch.int8), *signed), (torch.float32,)),
        ("token", (*ops.choose_qparams_per_token_asymmetric(x, torch.int8), *signed), (x.dtype,)),
        ("channel_group", (*groups, -8, 7, torch.int8, 2), (torch.float16,)),
    ]
    results = [ops.fake_quant_per_channel(x, scales, zeros, 1, -128, 127)]
    for name, options, more in forms:
        stored = getattr(ops, f"quantize_per_{name}")(x, *options)
        results += [stored, getattr(ops, f"dequantize_per_{name}")(stored, *options, *more)]
    return results


AFFINE_SCRIPT = """
from torch.ops import torchao as ops
def main(x, mapping: str):
    scale, zero = ops.choose_qparams_affine(x, mapping, [1, 2], torch.int8, -8, 7)
    stored = ops.quantize_affine(x, [1, 2], scale, zero, torch.int8, -8, 7)
    return scale, zero, stored, ops.dequantize_affine(stored, [1, 2], scale, zero, torch.int8)
"""


class Quantization(ArchiveTest):
    def test_blocks_of_torchao(self):
        """A scale is the range of its block over 15, 7.5 or 7 steps."""
        x = torch.tensor([[-1.0, 14.0, 3.0, 30.0]])
        cases = {
            "ASYMMETRIC": ([1, 2], [-7, -8], [-8, 7, -6, 7], [-1, 14, 4, 30]),
            "SYMMETRIC": ([14 / 7.5, 4], [0, 0], [-1, 7, 1, 7], [-14 / 7.5, 98 / 7.5, 4, 28]),
            "SYMMETRIC_NO_CLIPPING_ERR": ([2, 30 / 7], [0, 0], [0, 7, 1, 7], [0, 14, 30 / 7, 30]),
        }
        for engine in ENGINES.values():
            for mapping, wanted in cases.items():
                got = engine.parse(AFFINE_SCRIPT)(x, mapping)
                self.assert_same(
                    [part.float() for part in got], [torch.tensor([row]).float() for row in wanted]
                )

    def test_products_of_bytes(self):
        def products(codes, x):
            return torch._int_mm(codes, weights.t()), torch._weight_int8pack_mm(x, weights, scales)

        weights, scales = torch.randint(-128, 128, (24, 64), dtype=torch.int8), torch.rand(24) / 99
        module, call = Wrapped(products), (weights[:19].clone(), torch.randn(3, 64))
        self.assert_calls(exported(module, *call), module, [call])

    def test_each_form(self):
        module = Wrapped(quantized_forms)
        calls = [(torch.randn(3, 4),), (torch.arange(1.0, 13).view(3, 4) * 0.025,)]
        self.assert_calls(exported(module, *calls[0]), module, calls)
