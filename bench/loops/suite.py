"""Checks long loops against eager PyTorch, and times them beside TorchScript on one thread."""

import tempfile
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

import torch

from bench.common.example import relative_error, require_accuracy
from bench.common.irc import saved_input_options
from bench.common.options import add_irc, add_names, add_seconds
from bench.common.tables import Table, number, ratio
from bench.common.timing import median_milliseconds
from bench.loops import programs

STEPS = 10_000
TOLERANCE = 1e-4  # of the result's largest magnitude
SHAPES: dict[str, dict[str, tuple[int, ...]]] = {
    "pendulums": {"state": (2, 16)},
    "recurrent": {"signal": (STEPS, 16), "weight": (16, 16)},
    "biquad": {"signal": (STEPS, 2)},
    "descent": {"matrix": (8, 8), "target": (8,)},
}


def add_options(parser: ArgumentParser) -> None:
    add_names(parser, SHAPES)
    add_irc(parser)
    add_seconds(parser, 0.5)


def measure(options: Namespace, name: str) -> list[str]:
    torch.manual_seed(0)
    inputs = {key: torch.randn(shape) for key, shape in SHAPES[name].items()}
    function = getattr(programs, name)
    with tempfile.TemporaryDirectory() as folder:
        arguments = [programs.__file__, f"--function={name}", f"--input=steps={STEPS}"]
        arrays = {key: tensor.numpy() for key, tensor in inputs.items()}
        arguments += saved_input_options(arrays, Path(folder))
        expected = function(*inputs.values(), STEPS).numpy()
        require_accuracy(relative_error(options.irc.outputs(arguments), [expected]), TOLERANCE)
        ours = options.irc.bench(arguments, 1, options.seconds).median_ms

    call = partial(torch.jit.script(function), *inputs.values(), STEPS)
    for _ in range(3):  # TorchScript profiles its first calls, and then optimizes
        call()
    peer = median_milliseconds(call, options.seconds)
    return [number(ours), number(peer), ratio(peer / ours)]


def run(options: Namespace) -> bool:
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    table = Table("loop", "irjit, ms", "TorchScript, ms", "speedup")
    return table.fill(options.names, partial(measure, options))
