"""What a call does to PyTorch's own state. Each scenario runs once with a plain Python function,
and then with its script, compiled and interpreted."""

import contextlib
import gc
import tempfile
import unittest
import weakref

import irjit
import numpy as np
import torch
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close

ENGINES = [irjit.Engine(threads=1), irjit.Engine(interpret=True)]


def leaf(*values):
    return torch.tensor(values, dtype=torch.float64, requires_grad=True)


def square(x):
    return x * x


def scale(h, w):
    h.mul_(w.sin())
    return (h * h).sum()


@contextlib.contextmanager
def default_dtype(dtype):
    torch.set_default_dtype(dtype)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


class Scenarios(unittest.TestCase):
    def agree(self, function, scenario):
        expected = scenario(function)
        for engine in ENGINES:
            assert_close(scenario(irjit.script(engine=engine)(function)), expected)

    def refuse(self, function, scenario, message):
        for engine in ENGINES:
            with self.assertRaisesRegex(RuntimeError, message):
                scenario(irjit.script(engine=engine)(function))


class Writes(Scenarios):
    def test_a_write_joins_the_history_to_second_order(self):
        def scenario(f):
            x, w = leaf(1, -2, 3), leaf(0.5, 2)
            h = x * 2
            loss = f(h[1:], w) + f(h[:2], w) + h.cos().sum()
            first = torch.autograd.grad(loss, (x, w), create_graph=True)
            return h, first, torch.autograd.grad(sum(at.square().sum() for at in first), (x, w))

        def function(h, w):
            h.copy_(h.clone() * w.sin())
            return (h + w).sum()

        self.agree(function, scenario)

    def test_a_plain_tensor_gets_a_history(self):
        def function(total, w):
            total[0] += (w * w).sum()

        def scenario(f):
            total, w = torch.zeros(2, dtype=torch.float64), leaf(1, 2)
            f(total, w)
            f(total, w)
            return total, torch.autograd.grad(total.sum(), w)

        self.agree(function, scenario)

    def test_a_constant_ends_the_history_unless_gradients_are_off(self):
        def function(a, b):
            a.fill_(3)
            with torch.no_grad():
                b.fill_(3)

        def scenario(f):
            x = leaf(1, 2)
            a, b = x + 1, x + 2
            f(a, b)
            return torch.autograd.grad((a * 5 + b).sum(), x)

        self.agree(function, scenario)

    def test_a_running_total_does_not_tie_one_step_to_the_last(self):
        def function(total, h):
            loss = (h * h).sum()
            total += loss
            return loss

        def scenario(f):
            total, w = torch.zeros((), dtype=torch.float64), leaf(1, 2)
            for _ in range(3):
                f(total, w.exp()).backward()
            return total, w.grad

        self.agree(function, scenario)

    def test_a_saved_tensor_that_is_written_fails_its_backward_pass(self):
        def function(x):
            x += 1

        for mode in (torch.enable_grad, torch.no_grad):

            def scenario(f, mode=mode):
                x = torch.ones(2, dtype=torch.float64)
                loss = (leaf(1, 2) * x).sum()
                with mode():
                    f(x[:1])
                loss.backward()

            self.refuse(function, scenario, "modified by an inplace")

    def test_a_tensor_that_the_gradient_does_not_need_may_change(self):
        def function(w, offset):
            return (w * w + offset).sum()

        def scenario(f):
            w, offset = leaf(1, 2), torch.ones(2)
            loss = f(w, offset)
            offset += 1
            return torch.autograd.grad(loss, w)

        self.agree(function, scenario)

    def test_a_leaf_is_written_only_where_gradients_are_off(self):
        w = leaf(1, 2)
        self.refuse(scale, lambda f: f(w[:1], leaf(2)), "a leaf that requires a gradient")
        assert_close(w, leaf(1, 2))

        @torch.no_grad()
        def scenario(f):
            w = leaf(1, 2)
            return f(w, leaf(2)).requires_grad, w, w.is_leaf

        self.agree(scale, scenario)

    def test_a_result_is_the_view_of_an_argument_that_it_was_in_the_script(self):
        def function(h, k):
            return h.mul_(2), {"parts": (h[k, 1:], h.t()[::2], h.diagonal(), h.detach())}, h + 0

        def scenario(f):
            found = []
            for k in (0, 1, -1):
                x = leaf(*range(9))
                h = x.view(3, 3) * 1
                same, views, other = f(h, k)
                for view in (*views["parts"], other):
                    view += 1
                found += [same is h, h, views, torch.autograd.grad(views["parts"][0].sum(), x)]
            return found

        self.agree(function, scenario)

    def test_new_data_leaves_earlier_views_alone(self):
        def function(x):
            whole = x[...]
            x.data = x + 1
            return whole

        def scenario(f):
            x = torch.ones(2)
            return x[:], f(x), x

        self.agree(function, scenario)

    def test_the_negative_bit(self):
        def scenario(f):
            z = torch.tensor([1 + 2j, 3 - 4j])
            return f(z.conj().imag, torch.tensor(2.0)), z

        self.agree(scale, scenario)

    def test_shapes_and_flags_that_change_in_place(self):
        def function(a, h, w):
            a.t_().unsqueeze_(0)
            h.unsqueeze_(1)
            w.requires_grad_(False)

        def scenario(f):
            base, x, w = torch.arange(6.0), leaf(1, 2), leaf(3)
            a, h = base.view(2, 3), x * x
            f(a, h, w)
            base += 1
            return a, h, torch.autograd.grad(h.sum(), x), w.requires_grad

        self.agree(function, scenario)


class Gradients(Scenarios):
    def test_a_script_reads_and_clears_grad(self):
        @torch.no_grad()
        def function(parameters):
            for parameter in parameters:
                if parameter.requires_grad and parameter.grad is not None:
                    parameter -= 0.25 * parameter.grad
            parameters[0].grad = None
            parameters[1].grad.zero_()

        def scenario(f):
            parameters = [leaf(1, 2), leaf(3), leaf(4)]
            for mode in (torch.enable_grad, torch.no_grad):
                (parameters[0] * parameters[1]).sum().backward()
                with mode():
                    f(parameters)
            return parameters, [parameter.grad for parameter in parameters]

        self.agree(function, scenario)

    def test_backward_in_a_script_accumulates_and_goes_on_outside(self):
        def function(h, w):
            (h * w).square().sum().backward()

        def scenario(f):
            x, w = leaf(1, 2), leaf(3, 4)
            f(x.sin(), w)
            grad = w.grad
            f(x.cos(), w)
            return x.grad, grad, grad is w.grad

        self.agree(function, scenario)

    def test_a_gradient_through_the_history_of_an_argument_is_refused(self):
        def function(h, x):
            return torch.autograd.grad((h * x).sum(), x)[0]

        x = leaf(1, 2)
        self.refuse(function, lambda f: f(x * x, x), "history of an argument")
        self.agree(function, lambda f: f(leaf(3, 4) * 2, x))

    def test_a_gradient_that_would_pass_a_hook_is_refused(self):
        def function(w):
            return torch.autograd.grad((w * w).sum(), w)[0]

        w = leaf(1, 2)
        w.register_hook(square)
        self.refuse(function, lambda f: f(w), "hooks")

    def test_a_gradient_into_an_earlier_call_is_refused(self):
        text = "def main(x, total):\n    total += x\n    return total * 2\n"
        for engine in ENGINES:
            with tempfile.NamedTemporaryFile(suffix=".npz") as weights:
                np.savez(weights.name, total=np.zeros(2))
                with tempfile.NamedTemporaryFile("w", suffix=".py") as script:
                    print(text, file=script, flush=True)
                    module = engine.load(script.name, weights=weights.name)
            x = leaf(1, 2)
            assert_close(torch.autograd.grad(module(x).sum(), x)[0].tolist(), [2.0, 2.0])
            for later in (x, x.detach()):
                with self.assertRaisesRegex(irjit.Error, "an earlier call"):
                    module(later).sum().backward()
            with torch.no_grad():
                self.assertFalse(module(x).requires_grad)

    def test_an_argument_comes_to_require_a_gradient(self):
        def function(x, w):
            x.requires_grad_()
            return (x * x * w).sum()

        def scenario(f):
            x, w = torch.ones(2, dtype=torch.float64), leaf(3, 4)
            f(x, w).backward()
            return x.grad, w.grad

        self.agree(function, scenario)

    def test_forces_of_a_plain_argument_have_gradients(self):
        def function(x):
            x.requires_grad_()
            energy = (x.exp() * x.sum()).sum()
            return energy, torch.autograd.grad(energy, x, create_graph=True)[0]

        def scenario(f):
            x = torch.tensor([0.5, -1.0], dtype=torch.float64)
            energy, forces = f(x)
            (energy + forces.square().sum()).backward()
            return forces, x.grad

        self.agree(function, scenario)

    def test_the_grad_mode_is_the_callers(self):
        def function(w):
            with torch.enable_grad():
                inner = (w * w).sum()
            slope = torch.func.grad(lambda v: (v * v * w).sum())(w)
            return torch.is_grad_enabled(), inner, w * 2, slope

        def scenario(f):
            w = leaf(1, 2)
            with torch.no_grad():
                enabled, inner, *outer = f(w)
            return enabled, torch.autograd.grad(inner, w), [at.requires_grad for at in outer]

        self.agree(function, scenario)

    def test_a_numpy_buffer_may_be_reused_before_backward(self):
        def function(w, batch):
            return (w * batch).sum()

        for engine in ENGINES:
            f = irjit.script(engine=engine)(function)
            w, batch, loss = leaf(1, 1), np.empty(2), 0
            for value in (1, 2, 4):
                batch[:] = value
                loss = loss + f(w, batch)
            assert_close(torch.autograd.grad(loss, w)[0].tolist(), [7.0, 7.0])

    def test_backward_frees_the_record_unless_it_is_retained(self):
        w, memory = leaf(1, 2), np.ones(2)
        is_alive = weakref.ref(memory)
        loss = irjit.script(square)(w * 1).sum() + irjit.script(scale)(
            w * 1, torch.as_tensor(memory)
        )
        del memory
        loss.backward(retain_graph=True)
        self.assertIsNotNone(is_alive())
        loss.backward()
        gc.collect()
        self.assertIsNone(is_alive())
        with self.assertRaisesRegex(RuntimeError, "a second time"):
            loss.backward()


class Modes(Scenarios):
    def test_transforms_that_cannot_see_into_a_call_are_refused(self):
        x = torch.ones(2)
        with forward_ad.dual_level():
            self.refuse(square, lambda f: f(forward_ad.make_dual(x, x)), "tangent")
            self.agree(square, lambda f: f(x))
        self.refuse(square, lambda f: torch.func.jvp(f, (x,), (x,)), "torch.func")
        self.refuse(square, lambda f: torch.vmap(f)(x), "torch.func")
        self.refuse(square, lambda f: torch.func.grad(f)(x[0]), "torch.func")
        self.refuse(square, lambda f: torch.func.functionalize(f)(x), "torch.func")
        self.refuse(square, lambda f: make_fx(lambda x: f(x))(x), "as a constant")

    def test_the_default_dtype(self):
        def function(n, x):
            made = torch.zeros(2), torch.tensor([0.1]), torch.linspace(0, 1, 4), torch.eye(2)
            return n / 3, n * 0.1, n.sqrt(), x / 3, made, torch.arange(0, 1, 0.3)

        def scenario(f):
            inputs = torch.arange(3), torch.ones(2)
            with default_dtype(torch.float64):
                wide = f(*inputs)
            return wide, f(*inputs)

        self.agree(function, scenario)
        with default_dtype(torch.bfloat16):
            self.agree(square, lambda f: f(torch.ones(2)))
            self.refuse(function, lambda f: f(torch.arange(3), torch.ones(2)), "default dtype")

    def test_autocast_is_refused_where_it_would_act(self):
        def function(x):
            return x @ x

        with torch.autocast("cpu"):
            self.agree(square, lambda f: f(torch.ones(2, 2)))
            self.refuse(function, lambda f: f(torch.ones(2, 2)), "autocast")

    def test_inference_mode(self):
        @torch.inference_mode()
        def scenario(f):
            h = torch.ones(2)
            return f(h, torch.ones(2)), h

        self.agree(scale, scenario)

    def test_a_call_inside_a_compiled_function(self):
        def scenario(f):
            x, w = leaf(1, 2), leaf(3, 4)
            loss = torch.compile(lambda: f(x * 2, w).sin(), backend="eager")()
            return loss, torch.autograd.grad(loss, (x, w))

        def function(h, w):
            return (h * w).sum()

        self.agree(function, scenario)
