"""Compiles each model four ways, checks each object against PyTorch, and times it on one thread.

WebAssembly has vectors of 16 bytes and no FMA, so it stands beside an object for SSE4.
"""

import sys
import tempfile
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

from bench.ahead.suite import check
from bench.common.example import Example
from bench.common.options import add_irc, add_models, add_names, add_rounds, add_seconds
from bench.common.process import ROOT, execute, export_apart
from bench.common.tables import Table, number, update_docs
from bench.common.timing import best_of_rounds

sys.path.append(str(ROOT / "tests" / "ahead"))

from generic_host import CompiledModel  # noqa: E402
from toolchains import TOOLCHAINS, Toolchain  # noqa: E402

NAMES = ["resnet18", "mobilenet_v2", "minilm"]
WAYS = [TOOLCHAINS["native"], TOOLCHAINS["several"], Toolchain(cpu="sse4"), TOOLCHAINS["wasm"]]
EXPORTER = "torchscript"


def add_options(parser: ArgumentParser) -> None:
    add_names(parser, NAMES, documented=True)
    add_irc(parser)
    add_models(parser, "inference")
    add_seconds(parser, 1)
    add_rounds(parser, 5)


def build(options: Namespace, example: Example, way: Toolchain, folder: Path) -> CompiledModel:
    folder.mkdir()
    model = example.onnx_file(EXPORTER)
    execute([options.irc.path, "compile", model, "-o", folder / "net.o", *way.options()])
    compiled = CompiledModel(folder, way)
    check(compiled, example)
    return compiled


def measure(options: Namespace, name: str) -> list[str]:
    example = Example(options.models / name)
    with tempfile.TemporaryDirectory() as scratch:
        models = [build(options, example, way, Path(scratch, str(i))) for i, way in enumerate(WAYS)]
        timers = [partial(model.median_seconds, options.seconds, []) for model in models]
        native, several, sse4, wasm = best_of_rounds(timers, options.rounds)
        sizes = [(model.folder / "net.o").stat().st_size for model in models]
    return [
        number(1000 * native),
        f"{several / native:.2f}",
        f"{sizes[1] / sizes[0]:.2f}",
        number(1000 * sse4),
        f"{wasm / sse4:.2f}",
    ]


def run(options: Namespace) -> bool:
    examples = [Example(options.models / name) for name in options.names]
    missing = [each.folder for each in examples if not each.onnx_file(EXPORTER).exists()]
    export_apart("bench.inference.export:export", missing, EXPORTER)
    columns = ["model", "native, ms", "three CPUs / native, time", "three CPUs / native, size"]
    table = Table(*columns, "SSE4, ms", "WebAssembly / SSE4")
    is_complete = table.fill(options.names, partial(measure, options))
    if options.update_docs and is_complete:
        update_docs("platforms", table.text, ["torch"])
    return is_complete
