"""The Jacobians, Hessians, adjoints and tangents of whole models, in the JIT and in objects."""

import numpy as np
import torch
from objects import CompiledObject, Refused
from saving import ENGINES, ArchiveTest, exported, load
from torch import nn
from torch.func import functional_call, hessian, jacrev, jvp, vjp

import irjit

SCRIPT = """
def main(data, scale):
    data["points"].mul_(2)
    return data["points"].argmax(), (data["points"].sin() @ scale).cumsum(0)
"""


def scripted_model(points, scale):
    return ((points * 2).sin() @ scale).cumsum(0)


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 2)).double().requires_grad_(False)


def randoms(*shapes):
    return [torch.randn(shape, dtype=torch.float64) for shape in shapes]


class ModelDerivatives(ArchiveTest):
    def test_by_an_input_and_a_weight(self):
        net = network()
        x, cotangent, tangent = randoms((5, 3), (5, 2), (4, 3))
        weight = net[0].weight

        def by_weight(w):
            return functional_call(net, {"0.weight": w}, x)

        want = {
            "jacobian_input": jacrev(net)(x),
            "jacobian_0.bias": jacrev(lambda b: functional_call(net, {"0.bias": b}, x))(
                net[0].bias
            ),
            "hessian_0.weight": hessian(lambda w: by_weight(w).sum())(weight),
            "vjp_input": vjp(net, x)[1](cotangent)[0],
            "jvp": jvp(by_weight, (weight,), (tangent,))[1],
        }
        for engine in ENGINES:
            function = load(exported(net, x), engine).function(
                jacobian=["input", "0.bias"], hessian="0.weight", vjp="input", jvp="0.weight"
            )
            got = function(x, cotangent, tangent)
            torch.testing.assert_close(got, (net(x), want))
            self.assertFalse(got[0].requires_grad)

    def test_by_an_item_that_is_written(self):
        points, scale = randoms((4, 3), (3,))
        for engine in ENGINES:
            module = load(SCRIPT.encode(), engine)
            data = {"points": points.clone()}
            _, found = module.function(jacobian="data.points", jvp="scale")(data, scale)
            torch.testing.assert_close(data["points"], points * 2)
            want = jacrev(scripted_model, (0, 1))(points, scale)
            torch.testing.assert_close(
                found, {"jacobian_data.points": want[0], "jvp": want[1].sum(1)}
            )

    def test_a_jacobian_has_a_gradient(self):
        net, (x,) = network(), randoms((3,))
        function = load(exported(net, x), "compiled").function(jacobian="input")
        found = function(x.requires_grad_())[1]["jacobian_input"]
        gradients = [torch.autograd.grad(j.square().sum(), x) for j in (found, jacrev(net)(x))]
        torch.testing.assert_close(*gradients)

    def test_an_object_chooses_its_direction_at_each_call(self):
        script = b"def main(x, w):\n    return torch.tanh(w @ x)[1:]\n"
        options = "--shape x=f64[n] --shape w=f64[m,n] --jacobian x --hessian x --vjp x,w --jvp x"
        compiled = CompiledObject(script, "py", *options.split())
        names = [
            [field["name"] for field in compiled.description[side]]
            for side in ("inputs", "outputs")
        ]
        self.assertEqual(names[0], ["x", "w", "cotangent", "tangent_x"])
        self.assertEqual(names[1][1:], ["jacobian_x", "hessian_x", "vjp_x", "vjp_w", "jvp"])
        for n, m in (2, 7), (6, 3):
            x, w, cotangent, tangent = randoms((n,), (m, n), (m - 1,), (n,))
            slopes = jacrev(lambda x, w: torch.tanh(w @ x)[1:], (0, 1))(x, w)
            want = [
                slopes[0],
                hessian(lambda x, w: torch.tanh(w @ x)[1:].sum())(x, w),
                cotangent @ slopes[0],
                torch.tensordot(cotangent, slopes[1], 1),
                slopes[0] @ tangent,
            ]
            got = compiled(x, w, cotangent, tangent)[1:]
            torch.testing.assert_close([torch.from_numpy(array) for array in got], want)

    def test_of_a_named_output(self):
        script = b"def main(x):\n    both = {'first': x.cos(), 'energy': x**3}\n    return both\n"
        (x,) = randoms((3,))
        for engine in ENGINES:
            function = load(script, engine).function(jacobian="x", objective="energy")
            (_, found), gradients = function.value_and_grad("x")(x)
            torch.testing.assert_close(found, {"jacobian_x": (3 * x**2).diag(), "objective": x**3})
            torch.testing.assert_close(gradients["x"], 3 * x**2)
        for name in "energy", "output_1", "output.energy", "both.energy":
            options = "--grad=x", "--vjp=x", "--shape=x=f64[n]", f"--objective={name}"
            got = CompiledObject(script, "py", *options)(x, x)
            want = [x.cos(), x**3, 3 * x**3, 3 * x**2]
            torch.testing.assert_close([torch.from_numpy(array) for array in got], want)
        with self.assertRaisesRegex(Refused, "no output 'force' .* are: both.first, both.energy"):
            CompiledObject(script, "py", "--shape=x=f64[n]", "--grad=x", "--objective=force")

    def test_refusals_name_their_cause(self):
        module = load(SCRIPT.encode())
        data, scale = {"points": np.ones((4, 3))}, np.ones(3)
        with self.assertRaisesRegex(irjit.Error, "no input or weight 'y' to differentiate by"):
            module.function(hessian="y")
        with self.assertRaisesRegex(irjit.Error, "no jacobian by 'data', which is"):
            module.function(jacobian="data")(data, scale)
        with self.assertRaisesRegex(irjit.Error, r"'cotangent' must be f64\[4\], not f64\[3\]"):
            module.function(vjp="scale")(data, scale, cotangent=scale)
        with self.assertRaisesRegex(Refused, "'cotangent' needs a shape"):
            CompiledObject(
                b"def main(x):\n    return x[x > 0]\n", "py", "--shape=x=f32[n]", "--vjp=x"
            )
