"""Each method and arrangement of a Fourier transform, against PyTorch in double precision."""

import unittest

import irjit
import onnx.parser
import torch
from torch.utils._pytree import tree_leaves

COMPILED = irjit.Engine(threads=2)
INTERPRETED = irjit.Engine(interpret=True)
IMPORTS = """import torch
from torch.fft import fft, fft2, hfft, ifft, ihfft, irfft, irfft2, irfftn, rfft, rfft2, rfftn
"""
# Of the root mean square, in units of the dtype's epsilon. PyTorch's own error reaches 2.5.
MOST_ERROR = 4


def real(*shape, dtype=torch.float32):
    return torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(sum(shape)))


def pairs(*shape):
    return real(*shape, dtype=torch.complex64)


def widened(x):
    return x.to(torch.promote_types(x.dtype, torch.float64))


class Transforms(unittest.TestCase):
    def check(self, body, *inputs, engines=(COMPILED, INTERPRETED)):
        """Calls one function on each input in turn. Its last statement is the result."""
        *statements, last = body.split("; ")
        text = IMPORTS + "def main(x):\n    " + "\n    ".join([*statements, f"return {last}"])
        scope = {}
        exec(text, scope)
        for engine in engines:
            function = engine.parse(text, "transform.py").entry
            for x in inputs:
                results = zip(tree_leaves(function(x)), tree_leaves(scope["main"](widened(x))))
                for ours, exact in results:
                    with self.subTest(body=body, shape=x.shape, compiled=engine is COMPILED):
                        self.assertEqual(ours.shape, exact.shape)
                        bound = MOST_ERROR * torch.finfo(x.dtype).eps * exact.norm()
                        self.assertLessEqual((ours - exact).norm(), bound)

    def test_rows(self):
        for length in (2, 30, 400, 77):
            self.check(f"fft(x), rfft(x.real), irfft(x, {length})", pairs(19, length))
        self.check("ifft(x), fft(x), ihfft(x), hfft(x[:, :65] * 1j)", real(20, 128))
        self.check("rfft(x, 600, norm='ortho'), irfft(x, 700)", real(9, 333, dtype=torch.float64))

    def test_columns(self):
        self.check("ifft(x, dim=0), irfft(x, dim=0), rfft(x.imag.T)", pairs(60, 33))
        self.check("fft(x, dim=1), ifft(x.permute(3, 0, 1, 2), dim=2).abs()", pairs(2, 64, 9, 3))
        self.check("irfftn(rfftn(x) * 2)", real(24, 20, 32, dtype=torch.float64))

    def test_long_lines(self):
        self.check("ifft(x), rfft(x.real), irfft(x[:22051]), fft(x).abs()", pairs(44100))
        self.check("rfft(x, 4096), rfft(x, 3**7)", real(3, 1500, dtype=torch.float64))

    def test_prime_lengths(self):
        self.check("rfft(x), irfft(x, 1009)", real(10007))
        self.check("ifft(x), fft(x, 37), fft(x, dim=0)", pairs(43, 101))

    def test_twice_a_prime(self):
        self.check("rfft(x.real), ihfft(x.imag), irfft(x[:, :1010]), hfft(x, 2018)", pairs(9, 2018))
        body = "x = x.detach().requires_grad_(); y = irfft(rfft(x, norm='ortho') ** 2)"
        self.check(f"{body}; torch.autograd.grad(y, x, x.flip(0))", real(4006), engines=[COMPILED])

    def test_symbolic_lengths(self):
        lengths = (64, 48, 2, 1, 7, 1000, 22, 101, 420, 16000)
        self.check("rfft(x)", *[real(n) for n in lengths], engines=[COMPILED])
        self.check("irfft(x)", *[pairs(n % 13 + 20, n + 1) for n in lengths], engines=[COMPILED])

    def test_spectrograms(self):
        forth = "window = torch.ones(64, dtype=x.dtype); z = torch.stft(x, 64, 16, None, window, "
        forth += "return_complex=True); "
        self.check(forth + "z.abs().square()", real(2, 1600))
        self.check("x = x / (x.max() + 1); " + forth + "z.abs()", real(2, 1600))
        self.check(forth + "torch.istft(z * z.real, 64, 16, None, window)", real(1600))

    def test_corners(self):
        self.check("irfft(rfft(x, 512) * rfft(x[0], 512))[:, :200]", real(12, 200))
        self.check(
            "z = rfft2(x); y = torch.zeros_like(z); y[:, :4, :5] = z[:, :4, :5]; "
            "y[:, -4:, :3] = z[:, -4:, 1:7:2] * 1j; irfft2(y.roll(3, 1))",
            real(3, 32, 48),
        )
        self.check("z = fft2(x); z[:3, :5] * 2, z[1:9, :2].abs(), z.real.T[:7]", pairs(32, 40))

    def test_derivatives(self):
        self.check(
            "x = x.detach().requires_grad_(); y = irfft2(rfft2(x)[:, :5, :6].square(), (16, 24)); "
            "first = torch.autograd.grad(y.square().sum(), x, create_graph=True)[0]; "
            "first, torch.autograd.grad(first[0].sum() + first[1, 2, 3], x)",
            real(2, 16, 24),
        )
        self.check("torch.func.jacfwd(lambda y: irfft(rfft(y).square()))(x)", real(48))

    def test_a_line_does_not_spoil_its_neighbours(self):
        x = real(16, 64)
        x[3], x[6, 5] = x[3] * 1e30, torch.nan
        ours = COMPILED.parse(IMPORTS + "def main(x):\n    return rfft(x)", "lines.py")(x)
        clean = [0, 1, 2, 4, 5, 7, 8, 11, 14]
        torch.testing.assert_close(ours[clean], torch.fft.rfft(x)[clean])

    def test_short_onnx_frames_of_a_steady_signal_have_phases(self):
        model = onnx.parser.parse_model("""
            <ir_version: 8, opset_import: ["" : 17]>
            frames (float[1, n] x, float[20] window) => (y) <int64 step = {5}> {
                y = STFT(x, step, window)
            }""")
        x = torch.full((1, 400), -0.0294)
        window = torch.hann_window(20, dtype=torch.float64).float()
        exact = torch.view_as_real(torch.fft.rfft(x.double().unfold(1, 20, 5) * window))
        self.assertGreater(exact.norm(dim=-1).min(), 1e-10)
        for engine in COMPILED, INTERPRETED:
            ours = engine.parse(model.SerializeToString(), "frames.onnx")(x, window)
            torch.testing.assert_close(ours, exact.float(), rtol=1e-6, atol=1e-15)


if __name__ == "__main__":
    unittest.main()
