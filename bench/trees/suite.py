"""Checks each model against ONNX Runtime, and times the two in turns."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import partial

import numpy as np
import onnxruntime

from bench.common.example import relative_error
from bench.common.irc import input_options
from bench.common.options import add_irc, add_models, add_names, add_rounds, add_seconds
from bench.common.process import Failure, export_apart
from bench.common.tables import Table, number, ratio, update_docs
from bench.common.timing import best_of_rounds, median_milliseconds

NAMES = ("xgboost", "lightgbm", "random_forest")
THREADS = (1, 2)
TOLERANCE = 1e-5  # of the largest value, so that one wrong label exceeds it


def add_options(parser: ArgumentParser) -> None:
    add_names(parser, NAMES, documented=True)
    add_irc(parser)
    add_models(parser, "trees")
    add_seconds(parser, 0.25)
    add_rounds(parser, 8)


def compare(options: Namespace, name: str, threads: int) -> list[str]:
    folder = options.models / name
    arguments = [folder / "model.onnx", *input_options({"x": folder / "x.npy"})]
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = threads
    settings.log_severity_level = 3
    # Its threads spin during its calls, as usual, but not during ours.
    settings.add_session_config_entry("session.force_spinning_stop", "1")
    peer = onnxruntime.InferenceSession(folder / "model.onnx", settings)
    call = partial(peer.run, None, {"x": np.load(folder / "x.npy")})
    error = relative_error(options.irc.outputs([*arguments, f"--threads={threads}"]), call())
    if not error <= TOLERANCE:
        raise Failure(f"a result differs from ONNX Runtime's by {error:.2g} of its largest value")
    timers: list[Callable[[], float]] = [
        lambda: options.irc.bench(arguments, threads, options.seconds).median_ms,
        partial(median_milliseconds, call, options.seconds),
    ]
    ours, theirs = best_of_rounds(timers, options.rounds)
    return [number(ours), number(theirs), ratio(theirs / ours)]


def run(options: Namespace) -> bool:
    folders = [options.models / name for name in options.names]
    missing = [folder for folder in folders if not (folder / "model.onnx").exists()]
    export_apart("bench.trees.export:export", missing)
    text, is_complete = "", True
    for threads in THREADS:
        title = f"Trees on {threads} thread{'s' * (threads > 1)}"
        table = Table("model", "irjit, ms", "onnxruntime, ms", "speedup", title=title)
        is_complete &= table.fill(options.names, partial(compare, options, threads=threads))
        text += table.text
    if options.update_docs and is_complete:
        update_docs("trees", text.lstrip(), ["onnxruntime"])
    return is_complete
