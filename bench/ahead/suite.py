"""Compiles each model with fixed and with symbolic sizes, and times both beside the JIT.

An object is linked by `cc host.c net.o -lm` and checked against PyTorch, the symbolic one at a
second size too. Everything runs on one thread.
"""

import shlex
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

from bench.ahead.cases import CASES, POTENTIAL
from bench.common.example import Example, require_accuracy
from bench.common.irc import Irc, input_options
from bench.common.options import add_irc, add_models, add_names, add_rounds, add_seconds
from bench.common.process import ROOT, Failure, execute, export_apart
from bench.common.tables import Table, number, update_docs
from bench.common.timing import best_of_rounds

sys.path.append(str(ROOT / "tests" / "ahead"))

import generic_host  # noqa: E402
from generic_host import CompiledModel, type_text  # noqa: E402


def add_options(parser: ArgumentParser) -> None:
    add_names(parser, CASES, documented=True)
    add_irc(parser)
    add_models(parser, "ahead")
    add_seconds(parser, 1)
    add_rounds(parser, 3)
    purpose = "a command that runs each timing, such as 'chrt -r 1'"
    parser.add_argument("--wrapper", type=shlex.split, default=[], help=purpose)


def compile_model(irc: Irc, path: Path, types: dict[str, str], folder: Path) -> CompiledModel:
    folder.mkdir()
    shapes = [f"--shape={name}={text}" for name, text in types.items()]
    execute([irc.path, "compile", path, "-o", folder / "net.o", *shapes])
    return CompiledModel(folder)


def check(model: CompiledModel, example: Example) -> None:
    """The model is from then on timed with this example's inputs."""
    try:
        require_accuracy(example.error(model.run(example.inputs())))
    except generic_host.Failure as failure:
        raise Failure(failure) from failure


def measure(options: Namespace, name: str) -> list[str]:
    case, folder, irc = CASES[name], options.models / name, options.irc
    path = POTENTIAL if name == "forces" else folder / "model.onnx"
    timed = Example(folder / "timed")
    inputs = timed.inputs()
    with tempfile.TemporaryDirectory() as scratch:
        types = {key: type_text(array) for key, array in inputs.items()}
        fixed = compile_model(irc, path, types, Path(scratch) / "fixed")
        types = {key: type_text(array, case.symbols_of(key)) for key, array in inputs.items()}
        symbolic = compile_model(irc, path, types, Path(scratch) / "symbolic")
        check(fixed, timed)
        check(symbolic, Example(folder / "other"))
        check(symbolic, timed)
        imports = " ".join(sorted({*fixed.imports(), *symbolic.imports()}))
        print(f"{name} imports {imports or 'nothing'}", file=sys.stderr)

        arguments = [path, *input_options(timed.input_files())]
        irc.bench(arguments, 1)  # fills the disk cache
        timers = [
            lambda: irc.bench(arguments, 1, options.seconds, options.wrapper).median_ms,
            lambda: 1000 * fixed.median_seconds(options.seconds, options.wrapper),
            lambda: 1000 * symbolic.median_seconds(options.seconds, options.wrapper),
        ]
        jit_ms, fixed_ms, symbolic_ms = best_of_rounds(timers, options.rounds)
        return [
            ", ".join(case.other_sizes),
            number(fixed_ms),
            f"{fixed_ms / jit_ms:.2f}",
            f"{symbolic_ms / fixed_ms:.2f}",
            *(f"{model.code_bytes() / 1000:.0f} KB" for model in (fixed, symbolic)),
        ]


def run(options: Namespace) -> bool:
    folders = [options.models / name for name in options.names]
    missing = [folder for folder in folders if not (folder / "timed" / "expected").exists()]
    export_apart("bench.ahead.export:export", missing)
    columns = ["model", "symbolic sizes", "fixed, ms", "fixed / JIT", "symbolic / fixed"]
    table = Table(*columns, "code, fixed", "code, symbolic", text_columns=2)
    is_complete = table.fill(options.names, partial(measure, options))
    if options.update_docs and is_complete:
        update_docs("ahead", table.text, ["torch"])
    return is_complete
