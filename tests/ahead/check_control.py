"""Compiles data/control.py, and two models with such branches, and runs each object down its paths.

usage: check_control.py IRC [NAME...]

Results are compared with eager PyTorch. Only a function named `omits_` may fail a check, and
one named `planned_` must need no allocator.
"""

import inspect
import re
import subprocess
import runpy
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import torch
from check_cases import compare, flatten, to_numpy
from generic_host import CompiledModel, Failure, execute

SOURCE = Path(__file__).resolve().parent / "data/control.py"
INPUTS = ([1.5, 2.0, 0.7, 1.6, -0.2], [-1.0, 0.5], [0.8, -3.0, 3.6, 0.9])
OMITTED = {
    "omits_huge_tensors": ([1.0] * 4001, "a number that depends on data must be known"),
    "omits_a_warning": ([-200.0, 1.0], "print needs the interpreter"),
    "omits_another_rank": ([1.0, 2.0, 3.0], "on one side of this branch"),
}
SQUEEZE_GUARD = """
<ir_version: 8, opset_import: ["" : 17]>
g (float[n,n,t] x) => (float[m] y, float[n,n] flat) <int64[1] two = {2}, int64[1] one = {1}> {
    last = Shape <start = 2> (x)
    is_single = Equal(last, one)
    flat = If(is_single) <then_branch = drop () => (a) { a = Squeeze(x, two) },
                          else_branch = keep () => (b) { b = Identity(x) }>
    rows = Shape <end = 1> (x)
    square = Mul(rows, rows)
    count = Sub(square, rows)
    whole = Reshape(flat, square)
    part = Slice(whole, rows, square)
    y = Reshape(part, count)
}"""


def compile_object(irc, folder, *arguments):
    execute([irc, "compile", *arguments, "-o", "net.o"], folder)
    return CompiledModel(folder)


def assert_matches(model, inputs, wanted):
    actual = model.run({name: to_numpy(value) for name, value in inputs.items()})
    for index, (ours, theirs) in enumerate(zip(actual, flatten(wanted), strict=True)):
        compare(index, ours, np.asarray(to_numpy(theirs)))


def failure_of(action, *arguments):
    try:
        action(*arguments)
    except Failure as failure:
        return str(failure)
    raise Failure("it did not fail")


def check_function(function, irc, folder):
    name = function.__name__
    arguments = (irc, folder, SOURCE, f"--function={name}", "--shape=x=f32[n]")
    if name.startswith("refused_"):
        message = failure_of(compile_object, *arguments)
        assert "cannot be compiled ahead of time" in message, message
        return
    model = compile_object(*arguments)
    for numbers in INPUTS:
        assert_matches(model, {"x": torch.tensor(numbers)}, function(torch.tensor(numbers)))
    assert ("was left out" in model.header) == (name in OMITTED), "the header is wrong"
    assert "int net_run(" in model.header or not name.startswith("planned_"), "it allocates"
    if name in OMITTED:
        numbers, cause = OMITTED[name]
        pattern = rf"control\.py:\d+.*was left out: .*{cause}"
        assert re.search(pattern, model.header), model.header
        command = [irc, "compile", *arguments[2:], "-o", "again.o"]
        said = subprocess.run(command, cwd=folder, capture_output=True, text=True).stderr
        assert re.search(f"irc: warning: .*{pattern}", said), said
        message = failure_of(model.run, {"x": np.array(numbers, np.float32)})
        assert re.search(pattern, message), message


def check_sample(irc, folder):
    """A sample says which side is typical."""
    np.save(folder / "x.npy", np.zeros(3, np.float32))
    arguments = ("--function=omits_another_rank", "--shape=x=f32[n]", "--input=x=x.npy")
    model = compile_object(irc, folder, SOURCE, *arguments)
    assert_matches(model, {"x": torch.ones(3)}, torch.tensor(3.0))


def check_squeeze_guard(irc, folder):
    onnx.save(onnx.parser.parse_model(SQUEEZE_GUARD), folder / "model.onnx")
    model = compile_object(irc, folder, "model.onnx")
    x = torch.rand(3, 3, 1)
    assert_matches(model, {"x": x}, (x.flatten()[3:], x[..., 0]))
    message = failure_of(model.run, {"x": np.zeros((3, 3, 2), np.float32)})
    assert "rank" in message, message


class MaskedEncoder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        layer = torch.nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
        self.encoder = torch.nn.TransformerEncoder(layer, 1)

    def forward(self, x, padding):
        return self.encoder(x, src_key_padding_mask=padding)


def check_masked_encoder(irc, folder):
    """PyTorch takes another path, with other values, if the padding follows the tokens."""
    encoder = torch.jit.script(MaskedEncoder().eval().requires_grad_(False))
    encoder.save(folder / "model.pt")
    shapes = ("--shape=x=f32[2,4,8]", "--shape=padding=bool[2,4]")
    model = compile_object(irc, folder, "model.pt", *shapes)
    x = torch.randn(2, 4, 8)
    after = torch.arange(4) >= torch.tensor([[4], [2]])
    for padding in (after, after.flip(1)):
        assert_matches(model, {"x": x, "padding": padding}, encoder(x, padding))


def main():
    torch.manual_seed(0)
    functions = filter(inspect.isfunction, runpy.run_path(str(SOURCE)).values())
    checks = {function.__name__: partial(check_function, function) for function in functions}
    checks |= {f.__name__: f for f in (check_sample, check_squeeze_guard, check_masked_encoder)}
    failed = 0
    for name in sys.argv[2:] or checks:
        try:
            with tempfile.TemporaryDirectory() as folder:
                checks[name](Path(sys.argv[1]).resolve(), Path(folder))
        except (AssertionError, Failure) as error:
            print(f"{name}: {error}", flush=True)
            failed += 1
    return failed > 0


if __name__ == "__main__":
    sys.exit(main())
