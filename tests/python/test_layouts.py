"""The strides of arguments, and dtypes as hosts pass them, against eager PyTorch."""

import unittest

import irjit
import torch
from torch.testing import assert_close


def writes_where_it_can(x):
    x.contiguous().add_(1)
    x.reshape(-1).mul_(2)
    doubled = x * 2
    doubled.flatten().zero_()
    return doubled, x.is_contiguous()


def writes_a_square(x):
    x.t().reshape(len(x), 3)[2] -= 1


def replaces_data(x):
    x.data = x.data + 1


def overwrites_what_it_saved(x):
    squares = x * x
    x.data.mul_(2)
    return squares, x + 1


def overwrites_what_data_saved(x):
    factor = torch.ones(3)
    product = x * factor.data
    factor += 1
    return product, x + 1


class HiddenWrites(unittest.TestCase):
    def test_only_a_backward_pass_that_would_read_one_fails(self):
        for function in (overwrites_what_it_saved, overwrites_what_data_saved):
            for engine in (irjit.Engine(), irjit.Engine(interpret=True)):
                x = torch.ones(3, requires_grad=True)
                spoilt, sound = irjit.script(function, engine=engine)(x)
                assert_close(spoilt, torch.ones(3))
                sound.sum().backward(retain_graph=True)
                assert_close(x.grad, torch.ones(3))
                with self.assertRaisesRegex(irjit.Error, r"through \.data"):
                    spoilt.sum().backward()


class Strides(unittest.TestCase):
    def check(self, function, views):
        """Calls one function with each view in turn, and compares their bases too."""
        for engine in (irjit.Engine(), irjit.Engine(interpret=True)):
            scripted = irjit.script(function, engine=engine)
            for view in views:
                bases = [torch.arange(60.0) for _ in range(2)]
                given = [view(base) for base in bases]
                found = [scripted(given[0]), function(given[1])]
                assert_close([found[0], given[0], bases[0]], [found[1], given[1], bases[1]])

    def test_an_argument_keeps_its_strides(self):
        self.check(
            writes_where_it_can,
            [
                lambda base: base.view(6, 10),
                lambda base: base.view(10, 6).t(),
                lambda base: base.view(6, 10)[:, ::2],
                lambda base: base.view(6, 10)[:, :3],
                lambda base: base.view(3, 4, 5).permute(1, 2, 0),
                lambda base: base.view(4, 15).t(),
            ],
        )

    def test_a_reshape_is_a_view_at_some_sizes(self):
        self.check(
            writes_a_square,
            [lambda base, rows=rows: base[: 3 * rows].view(rows, 3) for rows in (5, 4, 3)],
        )

    def test_assigned_data_leaves_the_base_alone(self):
        self.check(replaces_data, [lambda base: base[:4]])


def depthwise_gradient(x, weight):
    x = x.detach().requires_grad_()
    y = torch.conv2d(x, weight, None, 2, 1, 1, x.size(1))
    return torch.autograd.grad(y.sum(), x)[0]


class Groups(unittest.TestCase):
    def test_the_number_of_channels_may_change(self):
        ours = irjit.script(depthwise_gradient)
        for channels in (2, 6):
            x, weight = torch.randn(1, channels, 1, 6), torch.randn(channels, 1, 3, 3)
            torch.testing.assert_close(ours(x, weight), depthwise_gradient(x, weight))


class Codes(unittest.TestCase):
    def test_a_dtype_crosses_as_its_code(self):
        module = irjit.Engine().parse(
            "def declared(x, dtype: torch.dtype):\n"
            "    return bool(dtype), x.view(dtype).dtype\n"
            "def plain(x, dtype):\n"
            "    return dtype == torch.uint8, x.to(dtype).dtype\n"
        )
        self.assertEqual(module.function("plain")(torch.ones(2), 1), (False, 1))
        with self.assertRaisesRegex(irjit.Error, "annotate its parameter as torch.dtype"):
            module.function("plain")(torch.ones(2), 0)
        self.assertEqual(module.function("declared")(torch.ones(2), 0), (True, 0))
