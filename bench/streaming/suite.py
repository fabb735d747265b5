"""Streams one signal through an object and through Eigen, compares the two, and times them and the
JIT in turns, on one thread."""

import shlex
import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from bench.common.example import relative_error
from bench.common.options import add_irc, add_names, add_rounds, add_seconds
from bench.common.process import Failure, execute
from bench.common.tables import Table, number, ratio, update_docs
from bench.common.timing import best_of_rounds

FOLDER = Path(__file__).parent
BLOCKS = (1, 64)
SAMPLES = 4096  # so that every history is filled and moved
LAYERS = 10
TOLERANCE = 1e-4  # of the largest value


@dataclass
class Model:
    function: str
    width: int
    weight: tuple[int, ...]
    state: list[tuple[int, ...]]


def recurrent(function: str, width: int, gates: int, states: int) -> Model:
    return Model(function, width, (gates * width, width), [(1, 1, width)] * states)


MODELS = {
    "convolutions_16": Model(
        "convolutions", 16, (LAYERS, 16, 16, 3), [(1, 16, 2 << layer) for layer in range(LAYERS)]
    ),
    "lstm_16": recurrent("lstm", 16, 4, 2),
    "lstm_40": recurrent("lstm", 40, 4, 2),
    "gru_16": recurrent("gru", 16, 3, 1),
}


def add_options(parser: ArgumentParser) -> None:
    add_names(parser, MODELS, documented=True)
    add_irc(parser)
    add_seconds(parser, 0.2)
    add_rounds(parser, 5)
    purpose = "a command that runs each timing, such as 'chrt -r 1'"
    parser.add_argument("--wrapper", type=shlex.split, default=[], help=purpose)


def write_data(model: Model, folder: Path) -> None:
    random = np.random.default_rng(0)
    is_recurrent = len(model.weight) == 2
    shapes = {
        "widen": model.weight[:1] if is_recurrent else (model.width,),
        "weight": model.weight,
        "bias": model.weight[:1] if is_recurrent else model.weight[:2],
        "narrow": (model.width,),
    }
    weights = {name: random.normal(0, 0.1, shape).astype("f4") for name, shape in shapes.items()}
    np.savez(folder / "weights.npz", allow_pickle=False, **weights)
    for name, array in {**weights, "signal": random.normal(0, 1, SAMPLES).astype("f4")}.items():
        array.tofile(folder / name)


def build_host(path: Path, header: str, name: str, *options: object) -> list[str]:
    """The command that runs it."""
    source = [FOLDER / "host.cpp", f'-DMODEL_HEADER="{header}"', f"-DMODEL={name}"]
    execute(
        ["c++", "-std=c++17", "-O3", "-march=native", "-DNDEBUG", *source, *options, "-o", path]
    )
    return ["env", "-C", str(path.parent), str(path)]


def compare(options: Namespace, name: str, block: int) -> list[str]:
    model = MODELS[name]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_data(model, folder)
        arguments = [FOLDER / "models.py", f"--function={model.function}", "--state=state=output.1"]
        arguments += [f"--weights={folder / 'weights.npz'}", f"--shape=x=f32[{block}]"]
        arguments += [f"--shape=state.{i}=f32{list(shape)}" for i, shape in enumerate(model.state)]
        execute([options.irc.path, "compile", *arguments, "-o", folder / "net.o"])
        sizes = [f"-DBLOCK={block}", f"-DWIDTH={model.width}"]
        eigen = execute(["pkg-config", "--cflags", "eigen3"])[0].split()
        hosts = [
            build_host(
                folder / "ours", "object.hpp", "Object", *sizes, "-I", folder, folder / "net.o"
            ),
            build_host(folder / "theirs", "eigen.hpp", model.function.title(), *sizes, *eigen),
        ]
        results = []
        for host in hosts:
            execute([*host, 0])
            results.append([np.fromfile(folder / "result", "f4")])
        error = relative_error(*results)
        if not error <= TOLERANCE:
            raise Failure(f"the result differs from Eigen's by {error:.2g} of its largest value")

        def time_host(host: list[str]) -> float:
            printed = execute([*options.wrapper, *host, options.seconds])[0]
            return float(np.median([float(line) for line in printed.split()]))

        def time_jit() -> float:
            timing = options.irc.bench(arguments, 1, options.seconds, options.wrapper)
            return 1e6 * timing.median_ms / block

        timers: list[Callable[[], float]] = [
            time_jit,
            *(partial(time_host, host) for host in hosts),
        ]
        jit, ours, theirs = best_of_rounds(timers, options.rounds)
        return [
            number(jit),
            number(ours),
            number(theirs),
            ratio(theirs / jit),
            ratio(theirs / ours),
        ]


def run(options: Namespace) -> bool:
    text, is_complete = "", True
    for block in BLOCKS:
        columns = ["model", "JIT", "object", "Eigen", "speedup, JIT", "speedup, object"]
        table = Table(*columns, title=f"Nanoseconds a sample, in blocks of {block}")
        is_complete &= table.fill(options.names, partial(compare, options, block=block))
        text += table.text
    if options.update_docs and is_complete:
        update_docs("streaming", text.lstrip(), [])
    return is_complete
