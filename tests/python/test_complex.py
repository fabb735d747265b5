"""Complex tensors as arguments, results and weights, compiled and interpreted."""

import json
import struct
import tempfile
import unittest
from pathlib import Path

import irjit
import numpy as np
import torch
from onnx import TensorProto, helper, numpy_helper
from test_autograd import ENGINES, Scenarios
from torch.testing import assert_close


def numbers(*shape, dtype=torch.complex128, seed=0):
    return torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(seed))


def turned(z, w):
    return (z * w.conj()).exp() / w


class Calls(Scenarios):
    def test_any_layout_is_read(self):
        def scenario(f):
            z, w = numbers(3, 4), numbers(4, 3, seed=1)
            singles = numbers(2, 5, dtype=torch.complex64)
            pairs = [
                (z, w.T),
                (z.conj(), w.mH),
                (z[:, ::2], w[0, 0]),
                (z[:0], z[0]),
                tuple(singles),
            ]
            return [f(*pair) for pair in pairs] + [f(2j, w)]

        self.agree(turned, scenario)

    def test_arrays_go_in_and_come_out(self):
        z, w = numbers(5), numbers(5, seed=1)
        for engine in ENGINES:
            result = irjit.script(engine=engine)(turned)(z.numpy(), w.numpy().astype(">c16"))
            assert_close(torch.from_numpy(result), turned(z, w))

    def test_a_number_is_a_tensor_to_the_host(self):
        def double(z: complex):
            return z * 2 if isinstance(z, complex) else None

        for engine in ENGINES:
            assert_close(irjit.script(engine=engine)(double)(1 - 2j), np.array(2 - 4j))

    def test_a_write_reaches_the_argument_and_a_view_of_it_is_one(self):
        def write(z):
            z[0] *= 1j
            z.imag[1] = 0
            torch.view_as_real(z)[2] += 1
            return z, z.T[1:], torch.view_as_real(z).sum()

        def scenario(f):
            z = numbers(3, 2)
            same, view, total = f(z)
            view.zero_()
            return z, same is z, total

        self.agree(write, scenario)

    def test_division_matches_at_zero_and_at_the_extremes(self):
        def divide(z, w):
            return z / w, w.reciprocal(), z / w.real, z.real / w, 2 / w

        parts = torch.tensor([0.0, -0.0, 1.0, -3.0, 1e30, 1e-30])
        values = torch.complex(*torch.cartesian_prod(parts, parts).T.contiguous())
        z, w = (side.flatten() for side in torch.meshgrid(values, values, indexing="ij"))
        for engine in ENGINES:
            for ours, theirs in zip(irjit.script(engine=engine)(divide)(z, w), divide(z, w)):
                finite = theirs.isfinite()
                assert_close(ours[finite], theirs[finite])
                rest = [torch.view_as_real(side[~finite]) for side in (ours, theirs)]
                assert_close(*rest, equal_nan=True)


class Gradients(Scenarios):
    def test_the_host_gets_them_to_second_order(self):
        def scenario(f):
            z, w = numbers(3).requires_grad_(), numbers(3, seed=1).requires_grad_()
            first = torch.autograd.grad(f(z * 2, w), (z, w), numbers(3, seed=2), create_graph=True)
            (first[0] * first[1]).abs().sum().backward()
            return first, z.grad, w.grad

        self.agree(turned, scenario)

    def test_a_script_takes_them_by_its_own_tensors(self):
        def train(x):
            z = torch.complex(x, x * x).requires_grad_()
            inner = z * z
            by_inner, by_leaf = torch.autograd.grad(inner.exp(), [inner, z], inner.detach())
            z.real.square().sum().backward()
            (z * z).imag.sum().backward()
            return by_inner, by_leaf, z.grad, z.is_leaf

        self.agree(train, lambda f: f(torch.tensor([0.5, -1.0])))

    def test_a_script_trains_its_argument(self):
        def step(z):
            z.requires_grad_()
            (torch.view_as_real(z).sum() + (z - 1j).abs().square().sum()).backward()
            z.data -= 0.1 * z.grad

        def scenario(f):
            z = numbers(3)
            f(z)
            f(z)
            return z, z.grad, z.requires_grad

        self.agree(step, scenario)

    def test_a_complex_output_needs_a_seed(self):
        function = irjit.script(engine=ENGINES[1])(turned).value_and_grad("z")
        with self.assertRaisesRegex(irjit.Error, "complex, so it needs a seed"):
            function(numbers(2).numpy(), numbers(2).numpy())


class Files(unittest.TestCase):
    def test_weights(self):
        weight = numbers(3, dtype=torch.complex64).numpy()
        entry = {"dtype": "C64", "shape": [3], "data_offsets": [0, weight.nbytes]}
        header = json.dumps({"w": entry}).encode()
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "net.py").write_text("def main(x, w):\n    return x * w\n")
            (folder / "w.safetensors").write_bytes(
                struct.pack("<Q", len(header)) + header + weight.tobytes()
            )
            np.savez(folder / "w.npz", w=weight.astype(">c8"))
            for engine, file in zip(ENGINES, ["w.safetensors", "w.npz"]):
                module = engine.load(folder / "net.py", weights=folder / file)
                assert_close(module.weight("w"), weight)
                assert_close(module(np.full(3, 2, "f")), 2 * weight)

    def test_ir_text(self):
        text = """graph(%z : ComplexFloat(2)):
          %w = prim::Constant[value=ComplexFloat(2){1.5-2j, 3}]()
          %turn : complex = prim::Constant[value=0.+1.j]()
          %product = aten::mul(%z, %w)
          %result = aten::mul(%product, %turn)
          return (%result)
        """
        z = numbers(2, dtype=torch.complex64)
        printed = ENGINES[1].parse(text, "net.ir").entry.dump("graph", z)
        for engine, source in zip(ENGINES, [text, printed]):
            assert_close(engine.parse(source, "net.ir")(z), z * torch.tensor([1.5 - 2j, 3]) * 1j)

    def test_onnx_moves_them(self):
        z, w = numbers(2, 3).numpy(), numbers(3, 2, seed=1).numpy()
        mask = np.array([True, False, True])
        nodes = [
            helper.make_node("Transpose", ["w"], ["flipped"]),
            helper.make_node("Where", ["mask", "z", "flipped"], ["chosen"]),
            helper.make_node("Shape", ["w"], ["shape"]),
            helper.make_node("Reshape", ["chosen", "shape"], ["tall"]),
            helper.make_node("Concat", ["tall", "w"], ["y"], axis=0),
        ]
        ports = [helper.make_tensor_value_info(name, TensorProto.COMPLEX128, None) for name in "zy"]
        weights = [
            helper.make_tensor("w", TensorProto.COMPLEX128, w.shape, w.flatten()),
            numpy_helper.from_array(mask, "mask"),
        ]
        graph = helper.make_graph(nodes, "net", ports[:1], ports[1:], weights)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)])
        for engine in ENGINES:
            result = engine.parse(model.SerializeToString(), "net.onnx")(z)
            assert_close(result, np.concatenate([np.where(mask, z, w.T).reshape(3, 2), w]))


if __name__ == "__main__":
    unittest.main()
