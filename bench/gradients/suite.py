"""Checks irc's gradients against PyTorch's, and times a forward and a backward pass."""

import json
from argparse import ArgumentParser, Namespace
from functools import partial

import numpy as np

from bench.common.example import Array, Example, require_accuracy
from bench.common.inductor import inductor_environment
from bench.common.options import add_irc, add_models, add_names, add_seconds
from bench.common.process import Failure, call_apart, export_apart
from bench.common.tables import MISSING, Table, number, ratio, report_failure, update_docs

NAMES = [
    *("resnet18", "minilm", "lennard_jones", "lennard_jones_cutoff"),
    *("burgers_residual", "training_step"),
]
# torch.compile has no double backward, and takes long to say so.
EAGER_ONLY = {"burgers_residual"}
PEERS = ["eager", "compile"]
THREADS = 2

# The largest error allowed, as a share of each tensor's largest magnitude.
TOLERANCE = 1e-4
# A gradient that is zero in theory, as that of an attention key's bias, is only rounding noise. So
# no magnitude counts as less than this share of the largest gradient's.
NOISE = 1e-4


def add_options(parser: ArgumentParser) -> None:
    add_names(parser, NAMES, documented=True)
    add_irc(parser)
    add_models(parser, "gradients")
    add_seconds(parser, 2)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS, help="by default, both")
    parser.add_argument("--check-only", action="store_true", help="time nothing")


def largest_error(found: dict[str, Array], expected: dict[str, Array]) -> float:
    sizes = {name: float(np.abs(array).max()) for name, array in expected.items()}
    floor = NOISE * max((sizes[name] for name in sizes if name.startswith("grad_")), default=0)
    worst = 0.0
    for name, array in expected.items():
        error = float(np.abs(found[name] - array).max() / max(sizes[name], floor))
        require_accuracy(error, TOLERANCE, name)
        worst = max(worst, error)
    return worst


def time_peer(options: Namespace, mode: str, name: str) -> dict[str, float] | None:
    if mode not in options.peers or (mode == "compile" and name in EAGER_ONLY):
        return None
    environment = inductor_environment() if mode == "compile" else {}
    arguments = mode, name, THREADS, options.seconds
    try:
        return dict(call_apart("bench.gradients.peer:measure", *arguments, **environment))
    except Failure as failure:
        report_failure(f"{name}, {mode}", failure)
        return None


def measure(options: Namespace, name: str) -> list[str]:
    example = Example(options.models / name)
    arguments = json.loads((example.folder / "arguments.json").read_text())
    error = f"{largest_error(options.irc.results(arguments), example.expected()):.0e}"
    if options.check_only:
        return [error]
    ours = options.irc.bench(arguments, THREADS, options.seconds, IRJIT_CACHE_DIR="")
    eager, compiled = (time_peer(options, mode, name) for mode in PEERS)
    times = [peer["median_ms"] for peer in (eager, compiled) if peer]
    return [
        error,
        number(ours.median_ms),
        *(number(peer["median_ms"] if peer else None) for peer in (eager, compiled)),
        ratio(min(times) / ours.median_ms if times else None),
        f"{ours.peak_megabytes:.0f}",
        f"{eager['peak']:.0f} ({eager['growth']:.0f})" if eager else MISSING,
    ]


def run(options: Namespace) -> bool:
    folders = [options.models / name for name in options.names]
    missing = [folder for folder in folders if not (folder / "arguments.json").exists()]
    export_apart("bench.gradients.peer:export", missing)
    columns = ["workload", "error"]
    if not options.check_only:
        columns += ["irjit, ms", "eager, ms", "torch.compile, ms", "speedup"]
        columns += ["irjit, MB", "eager, MB (without imports)"]
    table = Table(*columns)
    is_complete = table.fill(options.names, partial(measure, options))
    if options.update_docs and is_complete and not options.check_only:
        update_docs("gradients", table.text, ["torch"])
    return is_complete
