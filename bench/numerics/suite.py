"""Checks each program against eager PyTorch, and times it beside the peers, which take turns."""

import math
import statistics
import tempfile
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from bench.common.example import outputs_among, relative_error, require_accuracy
from bench.common.inductor import inductor_environment
from bench.common.irc import saved_input_options
from bench.common.options import add_irc, add_names, add_rounds, add_seconds
from bench.common.process import Failure, Worker
from bench.common.tables import Table, number, ratio, report_failure, update_docs
from bench.common.timing import best_of_rounds
from bench.numerics import programs
from bench.numerics.cases import CASES, FURTHER, TUNED
from bench.numerics.peer import inputs_of, torch_call

THREADS = 2
PEERS = ["eager", "torch.compile", "JAX"]
TOLERANCES = {4: 2e-4, 8: 1e-8}  # of a result's largest magnitude, by the bytes of an element


def add_options(parser: ArgumentParser) -> None:
    add_names(parser, CASES, documented=True)
    add_irc(parser)
    add_seconds(parser, 0.5)
    add_rounds(parser, 3)


def check(options: Namespace, name: str, arguments: list[str]) -> None:
    results = options.irc.results(arguments)
    found = outputs_among(results) + [results[f"grad_{key}"] for key in CASES[name].gradients]
    for ours, theirs in zip(found, torch_call(name, getattr(programs, name))(), strict=True):
        error = relative_error([ours], [theirs.detach().numpy()])
        require_accuracy(error, TOLERANCES[ours.real.itemsize])


def time_peer(worker: Worker, peer: str, name: str, seconds: float) -> float:
    """Infinite for a peer that does not run the program."""
    case = CASES[name]
    if {"torch.compile": case.is_uncompiled, "JAX": not case.in_jax}.get(peer):
        return math.inf
    try:
        return float(worker.call("bench.numerics.peer:measure", peer, name, THREADS, seconds))
    except Failure as failure:
        report_failure(f"{name}, {peer}", failure)
        return math.inf


def measure(
    options: Namespace, workers: dict[str, Worker], speedups: list[float], name: str
) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        arrays = {key: tensor.numpy() for key, tensor in inputs_of(name).items()}
        arguments = [programs.__file__, f"--function={name}"]
        arguments += saved_input_options(arrays, Path(folder))
        arguments += [f"--grad={','.join(CASES[name].gradients)}"] if CASES[name].gradients else []
        check(options, name, arguments)
        timers = [lambda: options.irc.bench(arguments, THREADS, options.seconds).median_ms]
        timers += [partial(time_peer, workers[peer], peer, name, options.seconds) for peer in PEERS]
        ours, *theirs = best_of_rounds(timers, options.rounds)
    speedups.append(min(theirs) / ours)
    return [*(number(ms if ms < math.inf else None) for ms in (ours, *theirs)), ratio(speedups[-1])]


def run(options: Namespace) -> bool:
    table = Table("program", *(f"{engine}, ms" for engine in ("irjit", *PEERS)), "speedup")
    is_complete = True
    with ExitStack() as stack:
        environments = {"torch.compile": inductor_environment()}
        workers = {
            peer: stack.enter_context(closing(Worker(**environments.get(peer, {}))))
            for peer in PEERS
        }
        for group in (TUNED, FURTHER):
            speedups: list[float] = []
            names = [name for name in group if name in options.names]
            is_complete &= table.fill(names, partial(measure, options, workers, speedups))
            if speedups:
                mean = ratio(statistics.geometric_mean(speedups))
                table.add("**geometric mean**", *[""] * (1 + len(PEERS)), f"**{mean}**")
    if options.update_docs and is_complete:
        update_docs("numerics", table.text, ["torch", "jax"])
    return is_complete
