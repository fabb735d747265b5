"""Starts each engine in a new process, checks it against ONNX Runtime, and times them in turns."""

import statistics
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack, closing
from functools import partial

from bench.common.example import TOLERANCE, Example
from bench.common.options import add_models, add_names, add_rounds, add_seconds
from bench.common.process import Failure, Worker, export_apart
from bench.common.tables import Table, number, ratio, update_docs
from bench.common.timing import best_of_rounds
from bench.published.files import EXPORTER, FILES, is_prepared

PEERS = ("onnxruntime", "openvino")


def add_options(parser: ArgumentParser) -> None:
    add_names(parser, FILES, documented=True)
    add_models(parser, "published")
    add_seconds(parser, 0.2)
    add_rounds(parser, 3)
    parser.add_argument("--threads", type=int, default=2, help="by default, %(default)s")


def time_loaded(worker: Worker, seconds: float) -> float:
    return float(worker.call("bench.inference.peer:time_loaded", seconds)[0])


def measure(
    options: Namespace, speedups: list[float], starts: list[list[str]], name: str
) -> list[str]:
    folder, threads = options.models / name, options.threads
    with ExitStack() as stack:
        workers = [stack.enter_context(closing(Worker())) for _ in range(1 + len(PEERS))]
        ours = workers[0].call("bench.published.ours:load", folder, threads)
        theirs = [
            worker.call("bench.inference.peer:load", peer, folder, EXPORTER, [threads])[0]
            for peer, worker in zip(PEERS, workers[1:])
        ]
        for engine, result in zip(("irjit", *PEERS), (ours, *theirs)):
            if not result["error"] <= TOLERANCE:
                raise Failure(f"{engine} is off by {result['error']:.2g} of the largest value")
        timers = [partial(time_loaded, worker, options.seconds) for worker in workers]
        times = best_of_rounds(timers, options.rounds)
    firsts = [number(result["first_result_ms"]) for result in (ours, *theirs)]
    starts.append([name, *firsts, number(ours["second_size_ms"]), str(ours["compilations"])])
    speedups.append(min(times[1:]) / times[0])
    return [*map(number, times), ratio(speedups[-1])]


def run(options: Namespace) -> bool:
    examples = [Example(options.models / name) for name in options.names]
    missing = [example.folder for example in examples if not is_prepared(example)]
    export_apart("bench.published.files:prepare", missing)
    suffix = f"on {options.threads} thread{'s' * (options.threads > 1)}"
    speedups: list[float] = []
    starts: list[list[str]] = []
    speed = Table("file", "irjit", *PEERS, "speedup", title=f"A call, milliseconds {suffix}")
    is_complete = speed.fill(options.names, partial(measure, options, speedups, starts))
    if is_complete:
        speed.add("**geomean**", "", "", "", f"**{ratio(statistics.geometric_mean(speedups))}**")
    columns = "file", "irjit", *PEERS, "irjit's second size", "compilations for both"
    start = Table(*columns, title=f"The first result with a cold cache, milliseconds {suffix}")
    for row in starts:
        start.add(*row)
    if options.update_docs and is_complete:
        update_docs("published", (speed.text + start.text).lstrip(), PEERS)
    return is_complete
