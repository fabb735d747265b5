"""torch.autograd.Function in scripts, against eager PyTorch on the same text."""

import textwrap
import unittest

import irjit
import torch
from torch.testing import assert_close

ENGINES = [irjit.Engine(threads=1), irjit.Engine(interpret=True)]

# Most of these rules are not the derivative, so that a result shows whether they were used.
FUNCTIONS = """
import math
import torch
from torch.autograd import Function
from torch.autograd.function import once_differentiable

SLOPES = {"steep": math.sqrt(5), "tensor": torch.tensor(0.5)}

class Reverse(Function):
    @staticmethod
    def forward(ctx, x, weight):
        ctx.weight, ctx.shape, ctx.dtype = weight, x.shape, x.dtype
        return x.view(-1)

    @staticmethod
    def backward(ctx, grad):
        assert ctx.dtype == torch.float64
        return -ctx.weight * grad.view(ctx.shape) * SLOPES["steep"] * SLOPES["tensor"], None

class Clipped(Reverse):
    @staticmethod
    def backward(ctx, grad):
        clipped = grad.clone()
        if grad.abs().max() > ctx.weight:
            clipped[grad > 0] = ctx.weight
        return clipped.view(ctx.shape), None

class Saves(Function):
    @staticmethod
    def forward(ctx, x, y):
        result, inner = (x * y).sin(), x.cos()
        ctx.save_for_backward(x, None, result, inner)
        ctx.result = result
        return result

    @staticmethod
    def backward(ctx, grad):
        x, _, result, inner = ctx.saved_tensors
        for_y = grad * Saves.apply(ctx.result, x) if ctx.needs_input_grad[1] else None
        return grad * x * result * inner, for_y

class Several(Function):
    @staticmethod
    def forward(x, scale=3.0):
        values, order = x.sort()
        return values * scale, order, "text", x.exp(), x.floor()

    @staticmethod
    def setup_context(ctx, inputs, outputs):
        ctx.scale = inputs[1]
        ctx.mark_non_differentiable(outputs[4])
        ctx.save_for_backward(outputs[1], outputs[3])

    @staticmethod
    def backward(ctx, first, of_order, of_text, second, of_floor):
        order, power = ctx.saved_tensors
        assert of_text is None
        return first.gather(-1, order) * ctx.scale + (second * 2 + of_floor) * power, None

class Sparse(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.set_materialize_grads(False)
        return x, x * 2

    @staticmethod
    @once_differentiable
    def backward(ctx, first, second):
        return first * 7 if second is None else second

class Recomputes(Function):
    @staticmethod
    def forward(ctx, function, x):
        ctx.function = function
        ctx.save_for_backward(x)
        return function(x)

    @staticmethod
    def backward(ctx, grad):
        x = ctx.saved_tensors[0].detach().requires_grad_()
        with torch.enable_grad():
            y = ctx.function(x)
        return None, torch.autograd.grad(y, x, grad)[0] * 2

def cube(x):
    return x * x * x

reverse = Reverse.apply
"""

USES = {
    "attributes": "return reverse(x, 0.25) ** 2",
    "saved": "return Saves.apply(x, x[0] * 2) + Saves.apply(x, x.detach())",
    "several": "a, _, _, _, c = Several.apply(x)\nreturn a * a * c + Several.apply(x, scale=2)[3]",
    "recomputed": "return Recomputes.apply(cube, x) * x",
    "loop": "for _ in range(int(x.abs().sum()) + 2):\n    x = Saves.apply(x, x + 1)\nreturn x",
}

REFUSED = {
    "ctx.mark_dirty(x)|return grad": "mark_dirty is not supported",
    "pass|return grad, grad": "gives 2 gradients for 1 inputs",
    "ctx.seen = []|ctx.seen.append(grad); return grad": "cannot change what ctx holds",
    "ctx.save_for_backward(x)|ctx.saved_tensors[0].zero_(); return grad": "cannot change what",
    "pass|seen.append(1); return grad": "uses the global 'seen'",
    "pass|return grad * torch.rand(2)": "cannot draw random numbers",
    "ctx.f = lambda g: g * x|return ctx.f(grad)": "cannot get a closure",
}

KEEPS = """
class Keeps(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, scale):
        y = x * scale
        ctx.kept = {}
        return y

    @staticmethod
    def backward(ctx, grad):
        return grad * ctx.kept, None

def main(x):
    scale = x.detach() + 1
    y = Keeps.apply(x, scale)
    {}
    return {}
"""

TEMPLATE = """
import torch
seen = []

class Own(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        {}
        return x * 2

    @staticmethod
    def backward(ctx, grad):
        {}

def main(x):
    return Own.apply(x)
"""


def script(body):
    inside = "x = x.detach().requires_grad_()\n"
    inside += "first = torch.autograd.grad(main(x).sum(), x, create_graph=True)[0]\n"
    inside += "return first, torch.autograd.grad((first * x).sum(), x)[0]"
    bodies = {"main": body, "inside": inside}
    return FUNCTIONS + "".join(
        f"\ndef {name}(x):\n{textwrap.indent(text, '    ')}\n" for name, text in bodies.items()
    )


def derivatives(function, x):
    result = function(x)
    first = torch.autograd.grad(result.sum(), x, create_graph=True)[0]
    return result, first, torch.autograd.grad((first * x).sum(), x)[0]


class CustomFunctions(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(0)
        self.x = torch.randn(2, 3, dtype=torch.float64, requires_grad=True)

    def test_two_orders_from_the_host_and_in_the_script(self):
        for name, body in USES.items():
            text, eager = script(body), {}
            exec(text, eager)
            wanted = derivatives(eager["main"], self.x)
            for engine in ENGINES:
                ours = engine.parse(text.encode(), name="model.py")
                with self.subTest(name, engine=engine):
                    assert_close(derivatives(ours.function("main"), self.x), wanted)
                    assert_close(ours.function("inside")(self.x.detach()), wanted[1:])

    def test_absent_gradients_and_once_differentiable(self):
        text = script("return Sparse.apply(x)[0] ** 2")
        ours = ENGINES[1].parse(text.encode(), name="model.py").function("main")
        assert_close(torch.autograd.grad(ours(self.x).sum(), self.x)[0], 14 * self.x)
        with self.assertRaisesRegex(irjit.Error, "once_differentiable"):
            derivatives(ours, self.x)

    def test_a_backward_that_is_not_linear_has_one_order(self):
        text, eager = script("return Clipped.apply(x, 0.5) ** 2"), {}
        exec(text, eager)
        wanted = derivatives(eager["main"], self.x)
        for engine in ENGINES:
            ours = engine.parse(text.encode(), name="model.py")
            main = ours.function("main")
            assert_close(torch.autograd.grad(main(self.x).sum(), self.x)[0], wanted[1])
            assert_close(ours.function("inside")(self.x.detach()), wanted[1:])
            with self.assertRaisesRegex(irjit.Error, "not linear"):
                derivatives(main, self.x)

    def test_a_later_write_to_an_attribute_is_refused(self):
        """PyTorch's backward would read the new numbers, and ours the old."""
        for held, written in (("scale", "scale[0] = 5"), ("y", "y += 1")):
            for result in ("y", "torch.autograd.grad(y.sum(), x, create_graph=True)[0] * x"):
                for engine in ENGINES:
                    ours = engine.parse(KEEPS.format(held, written, result))
                    with self.assertRaisesRegex(irjit.Error, "attribute of a ctx"):
                        ours(torch.ones(2, requires_grad=True)).sum().backward()

    def test_what_is_not_followed_is_refused(self):
        for bodies, reason in REFUSED.items():
            text = TEMPLATE.format(*bodies.split("|"))
            for engine in ENGINES:
                with self.subTest(bodies), self.assertRaisesRegex(irjit.Error, reason):
                    ours = engine.parse(text.encode(), name="model.py")
                    ours(torch.ones(2, requires_grad=True)).sum().backward()
