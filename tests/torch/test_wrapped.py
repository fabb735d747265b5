"""A script that loads saved models gives what the same file gives in Python."""

import contextlib
import os
import runpy
import tempfile
import textwrap
from pathlib import Path
from typing import NamedTuple

import irjit
import onnx
import torch
from saving import ENGINES, ArchiveTest, cloned, exported, needs_torchscript, scripted
from torch import Tensor, nn

ONNX_TEXT = """<ir_version: 8, opset_import: ["": 17], metadata_props: ["rate": "2.5"]>
model (float[n, 3] x, float[3] shift) => (float[n, 3] y, float[n, 3] z)
<float[3] scale = {1.0, 2.0, 3.0}> {
    y = Mul(x, scale)
    z = Add(y, shift)
}"""


def network():
    return nn.Sequential(nn.Linear(3, 5), nn.Tanh(), nn.Linear(5, 3)).requires_grad_(False)


class Nested(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = network()
        self.register_buffer("total", torch.zeros(3))

    def forward(self, data, scale, *, shift):
        self.total.add_(data["pair"][0])
        return {"out": self.inner(data["x"]) * scale + shift * data["pair"][1] + self.total}


class Pair(NamedTuple):
    first: Tensor
    second: Tensor


class Stream(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = network()
        self.dropout = nn.Dropout(0.5)
        self.state = torch.zeros(0)
        self.register_buffer("total", torch.zeros(3))
        self.count = 0
        self.gain = 1.0

    def forward(self, x):
        if self.state.numel() == 0:
            self.state = torch.ones(3)
        self.state = self.dropout(self.inner(x)) + self.state * self.gain
        self.total.add_(x)
        self.count += 1
        return self.state * self.count

    @torch.jit.export
    def reset(self):
        self.state = torch.zeros(0)
        self.count = 0

    @torch.jit.export
    def both(self, x, scale: float):
        return Pair(x.long() * scale, self.total)


class WrappedTest(ArchiveTest):
    def setUp(self):
        super().setUp()
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def save(self, name, content):
        (self.folder / name).write_bytes(content)

    def script(self, text):
        self.save("wrap.py", b"import torch, irjit\n" + textwrap.dedent(text).encode())
        return self.folder / "wrap.py"

    def assert_as_python(self, text, calls=("main",) * 3, is_native=True):
        path = self.script(text)
        with contextlib.chdir(self.folder):
            theirs = runpy.run_path(str(path))
        calls = [(name, torch.randn(3)) for name in calls]
        wanted = [cloned(theirs[name](x.clone())) for name, x in calls]
        for name, engine in ENGINES.items():
            before = engine.statistics.interpreted_calls
            ours = engine.load(path)
            functions = {function: ours.function(function) for function, _ in calls}
            self.assert_same([functions[function](x.clone()) for function, x in calls], wanted)
            if name == "compiled" and is_native:
                statistics = engine.statistics
                self.assertEqual(statistics.interpreted_calls, before, statistics)
        return ours

    def assert_refused(self, text, fragment):
        with self.refuses(fragment):
            ENGINES["interpreted"].load(self.script(text))(torch.ones(3))

    def test_an_exported_program_is_a_module(self):
        data = {"x": torch.ones(3), "pair": (torch.ones(3), torch.ones(3))}
        self.save("net.pt2", exported(Nested(), data, 2, kwargs={"shift": torch.ones(3)}))
        ours = self.assert_as_python("""
            net = torch.export.load("net.pt2").module()
            TOTAL = net.total
            ROW = net.total[1:]
            def run(x):
                return net({"x": x, "pair": (x * 2, x * 3)}, 2, shift=x)["out"]
            FIRST = run(torch.ones(3))
            def main(x):
                names = [name for name, _ in net.named_parameters()]
                return run(x) + FIRST, TOTAL * 1, ROW * getattr(net.inner, "0").bias[0], names
            """)
        self.assertIn("net.inner.0.weight", ours.weight_names)
        start = "net = torch.export.load('net.pt2').module()\ndef main(x):\n    return net("
        for arguments, fragment in [
            ("{'x': x[1:], 'pair': (x, x)}, 2", "must have size 3, not 2"),
            ("{'x': x.double(), 'pair': (x, x)}, 2", "must hold"),
            ("{'x': x, 'pair': (x, x, x)}, 2", "exported with 2 items"),
            ("{'x': x, 'pair': (x, x)}, 3", "exported with scale=2"),
        ]:
            self.assert_refused(f"{start}{arguments}, shift=x)", fragment)

    def test_several_models_are_submodules(self):
        for number in range(3):
            self.save(f"m{number}.pt2", exported(network(), torch.ones(3)))
        text = """
            import os
            from pathlib import Path
            HERE = Path(__file__).resolve().parent
            class Committee(torch.nn.Module):
                def __init__(self, name):
                    super().__init__()
                    self.members = torch.nn.ModuleList(
                        [torch.export.load(HERE / f"m{i}.pt2").module() for i in range(2)])
                    path = name
                    self.head = torch.export.load(
                        os.path.join(os.path.dirname(__file__), path)).module()
                def forward(self, x):
                    return self.head(sum(member(x) for member in self.members))
            model = Committee("m2.pt2")
            def main(x):
                return torch.autograd.functional.jacobian(model, x)
            """
        ours = self.assert_as_python(text, ["main"])
        self.assertIn("model.members.1.2.bias", ours.weight_names)
        # No cache may keep the code for the file that was there before.
        self.save("m2.pt2", exported(nn.Softplus(), torch.ones(3)))
        self.assert_as_python(text, ["main"])

    @needs_torchscript
    def test_scripted_modules_keep_their_own_classes_and_state(self):
        self.save("stream.pt", scripted(Stream()))
        self.save("plain.pt", scripted(nn.Sequential(nn.Linear(3, 3), nn.ReLU())))
        self.assert_as_python(
            """
            plain = torch.jit.load("plain.pt", map_location="cpu")
            for parameter in plain.parameters():
                parameter.requires_grad_(False)
            one = torch.jit.load("stream.pt").eval()
            two = torch.jit.load("stream.pt").eval()
            two.gain = 0.5
            two(torch.ones(3))
            INNER = two.inner
            def main(x):
                return one(plain(x)), two(INNER(x)), one.count, two.both(x, 2).first
            def reset(x):
                one.reset()
                two.gain *= 3
                return INNER is two.inner
            """,
            ["main", "main", "reset", "main", "main"],
        )

    @needs_torchscript
    def test_a_scripted_module_is_converted(self):
        layers = [nn.Linear(3, 3), nn.BatchNorm1d(3), nn.Linear(3, 3)]
        layers[2].weight = layers[0].weight
        self.save("net.pt", scripted(nn.Sequential(*layers).requires_grad_(False)))
        self.assert_as_python("""
            net = torch.jit.load("net.pt")
            FIRST = next(net.parameters())
            net.double().eval()
            NAMES = [name for name, _ in [*net.named_parameters(), *net.named_buffers()]]
            frozen = torch.jit.freeze(net)
            def main(x):
                return frozen(x[None].double()), FIRST * 1, NAMES
            """)

    @needs_torchscript
    def test_globals_change_beside_a_model(self):
        self.save("stream.pt", scripted(Stream().eval()))
        self.assert_as_python(
            """
            net = torch.jit.load("stream.pt")
            TOTAL = net.total
            HISTORY = [torch.zeros(3), abs]
            def main(x):
                HISTORY.append(net(x) + TOTAL)
                return sum(HISTORY[2:])
            """,
            is_native=False,
        )

    def test_a_script_keeps_its_own_state_beside_a_model(self):
        onnx.save(onnx.parser.parse_model(ONNX_TEXT), self.folder / "net.onnx")
        ours = self.assert_as_python("""
            class Filter(torch.nn.Module):
                def __init__(self):
                    super().__init__()
                    self.net = irjit.load("net.onnx")
                    self.context = torch.zeros(1, 3)
                    self.count = 0
                def forward(self, x):
                    y, z = self.net(torch.cat([self.context, x[None]]), x)
                    self.context = z[1:] * 0.5
                    self.count += 1
                    return y * self.count
            model = Filter()
            TOTAL = torch.zeros(4)
            FIRST = TOTAL[:1]
            LAST = None
            GAIN = 1.0
            def main(x):
                global LAST, GAIN
                TOTAL[:3] += x
                before, LAST = LAST, model(x)
                GAIN *= 0.5
                return (LAST if before is None else LAST + before) * GAIN + FIRST
            """)
        self.assertLessEqual({"model.context", "model.net.scale", "TOTAL"}, set(ours.weight_names))

    def test_a_model_has_complex_weights(self):
        layer = nn.Linear(3, 3, dtype=torch.complex64).requires_grad_(False)
        self.save("net.pt2", exported(layer, torch.ones(3, dtype=torch.complex64)))
        self.assert_as_python("""
            net = torch.export.load("net.pt2").module()
            net.bias.mul_(2j)
            ROW = net.weight[1].imag
            def main(x):
                return net(x * 1j) + ROW
            """)

    def test_an_onnx_model_is_called_and_differentiated(self):
        onnx.save(onnx.parser.parse_model(ONNX_TEXT), self.folder / "net.onnx")
        ours = self.assert_as_python("""
            net = irjit.load("net.onnx")
            RATE = float(net.metadata["rate"])
            def main(x):
                return net(x[None], shift=x * RATE), net.function("main")(x[None], x)[1]
            """)
        self.assertEqual(ours.metadata, {"rate": "2.5"})
        x = torch.randn(3)
        function = ours.function("main", weights=["net.scale"])
        _, gradients = function.value_and_grad("net.scale")(x, torch.ones(3))
        self.assert_same(gradients["net.scale"], x)

    def test_the_top_level_cannot_leave_a_function_in_a_model(self):
        self.save("net.pt2", exported(network(), torch.ones(3)))
        text = "net = irjit.load('net.pt2')\nnet.hook = lambda: 1\ndef main(x):\n    return net(x)"
        self.assert_refused(text, "which it cannot keep")

    def test_only_models_in_the_folder_are_loaded(self):
        self.save("net.pt2", exported(network(), torch.ones(3)))
        outside, self.folder = self.folder / "net.pt2", self.folder / "inner"
        self.folder.mkdir()
        os.symlink(outside, self.folder / "link.pt2")
        self.save("net.pt2", outside.read_bytes())
        main = "\ndef main(x):\n    return net(x)"
        for loading, fragment in [
            ("irjit.load('../net.pt2')", "outside the model's folder"),
            ("irjit.load(Path(__file__).parent.parent / 'net.pt2')", "outside the model's folder"),
            (f"irjit.load('{outside}')", "outside the model's folder"),
            ("irjit.load('link.pt2')", "links outside"),
            ("irjit.load('absent.pt2')", "cannot open the model"),
            ("irjit.load('wrap.py')", "can load only"),
            ("torch.jit.load('net.pt2')", "use torch.export.load"),
            ("irjit.load('net.pt2')\nnet(torch.from_numpy(numpy.ones(3)))", "cannot be run"),
        ]:
            self.assert_refused(
                f"import numpy\nfrom pathlib import Path\nnet = {loading}{main}", fragment
            )
        self.assert_refused("def main(x):\n    return irjit.load('net.pt2')(x)", "top level")
        with self.refuses("loaded from a file"):
            irjit.Engine().parse(f"import irjit\nnet = irjit.load('net.pt2'){main}")(torch.ones(3))
