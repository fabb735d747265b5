"""Checks each model against ONNX Runtime's exact kernels, and times the engines in turns."""

import sys
import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import numpy as np

from bench.common.example import Example
from bench.common.irc import input_options
from bench.common.options import add_irc, add_models, add_names, add_rounds, add_seconds
from bench.common.process import Failure, Worker, export_apart
from bench.common.tables import Table, number, ratio, update_docs
from bench.common.timing import best_of_rounds
from bench.quantized.chat import ENGINES
from bench.quantized.groups import (
    BESIDE_LLAMA_CPP,
    BESIDE_MEMORY,
    BESIDE_PEERS,
    EXPORTER,
    PROMPT_TOKENS,
)

PEERS = ("onnxruntime", "openvino")
# Of the largest value. A tie that rounds the other way spreads through a network of random weights:
# on resnet50, ONNX Runtime differs by 0.11 from itself without its optimizations.
TOLERANCE = 0.15
WORDS_A_ROW = 1 << 16

Timer = Callable[[], float]


def add_options(parser: ArgumentParser) -> None:
    add_names(parser, [*BESIDE_PEERS, *BESIDE_MEMORY, *BESIDE_LLAMA_CPP], documented=True)
    add_irc(parser)
    add_models(parser, "quantized")
    add_seconds(parser, 0.5)
    add_rounds(parser, 5)
    parser.add_argument(
        "--threads", nargs="+", type=int, default=[2, 1], help="by default, 2 and 1"
    )


def our_timer(options: Namespace, example: Example, threads: int) -> Timer:
    arguments = [example.onnx_file(EXPORTER), *input_options(example.input_files())]
    error = example.error(options.irc.outputs(arguments))
    print(f"{example.name}, irjit: error {error:.1e}", file=sys.stderr)
    if not error <= TOLERANCE:
        raise Failure(f"a result differs from ONNX Runtime's by {error:.2g} of its largest value")
    return lambda: options.irc.bench(arguments, threads, options.seconds).median_ms


def peer_timer(options: Namespace, worker: Worker, peer: str, folder: Path, threads: int) -> Timer:
    """A peer is timed even if it is wrong, as their 8-bit products are where they saturate."""
    (result,) = worker.call("bench.inference.peer:load", peer, folder, EXPORTER, [threads])
    print(f"{folder.name}, {peer}: error {result['error']:.1e}", file=sys.stderr)
    return lambda: float(worker.call("bench.inference.peer:time_loaded", options.seconds)[0])


def beside_peers(options: Namespace, speedups: list[float], threads: int, name: str) -> list[str]:
    example = Example(options.models / name)
    timers = [our_timer(options, example, threads)]
    with ExitStack() as stack:
        for peer in PEERS:
            worker = stack.enter_context(closing(Worker()))
            timers.append(peer_timer(options, worker, peer, example.folder, threads))
        times = best_of_rounds(timers, options.rounds)
    speedups.append(min(times[1:]) / times[0])
    return [*map(number, times), ratio(speedups[-1])]


def beside_memory(options: Namespace, threads: int, name: str) -> list[str]:
    """Memory's time is that of summing an array as large as the model's file."""
    example = Example(options.models / name)
    size = example.onnx_file(EXPORTER).stat().st_size
    with tempfile.TemporaryDirectory() as folder:
        script, array = Path(folder, "read.py"), Path(folder, "x.npy")
        script.write_text("def main(x: Tensor):\n    return x.sum(1)\n")
        np.save(array, np.ones((size // (4 * WORDS_A_ROW), WORDS_A_ROW), np.float32))
        arguments = [script, *input_options({"x": array})]
        timers: list[Timer] = [
            our_timer(options, example, threads),
            lambda: options.irc.bench(arguments, threads, options.seconds).median_ms,
        ]
        ours, memory = best_of_rounds(timers, options.rounds)
    speeds = [number(size / time / 1e6) for time in (ours, memory)]
    return [number(1000 / ours), *speeds, f"{memory / ours:.0%}"]


def beside_llama_cpp(options: Namespace, threads: int, name: str) -> list[str]:
    """llama.cpp counts with the faster of its two kinds of attention."""
    cells = []
    with ExitStack() as stack:
        workers = [stack.enter_context(closing(Worker())) for _ in ENGINES]
        for engine, worker in zip(ENGINES, workers):
            error = worker.call("bench.quantized.chat:load", engine, options.models / name, threads)
            print(f"{name}, {engine}: error {error:.1e}", file=sys.stderr)
            if not error <= TOLERANCE:
                raise Failure(f"the logits of {engine} differ by {error:.2g} of the largest")
        for index, tokens in enumerate([PROMPT_TOKENS, 1]):
            arguments = "bench.quantized.chat:time_loaded", index, options.seconds
            timers = [partial(worker.call, *arguments) for worker in workers]
            ours, *theirs = best_of_rounds(timers, options.rounds)
            cells += [number(1000 * tokens / time) for time in (ours, min(theirs))]
            cells.append(ratio(min(theirs) / ours))
    return cells


def tables(options: Namespace, threads: int) -> tuple[str, bool]:
    suffix = f"on {threads} thread{'s' * (threads > 1)}"
    text, is_complete = "", True
    if names := [name for name in options.names if name in BESIDE_PEERS]:
        speedups: list[float] = []
        table = Table(
            "model", "irjit", *PEERS, "speedup", title=f"Quantized, milliseconds {suffix}"
        )
        is_complete &= table.fill(names, partial(beside_peers, options, speedups, threads))
        if is_complete:
            table.add("**geomean**", "", "", "", f"**{ratio(np.exp(np.mean(np.log(speedups))))}**")
        text += table.text
    if names := [name for name in options.names if name in BESIDE_MEMORY]:
        columns = "model", "tokens/s", "weights, GB/s", "memory, GB/s", "share"
        table = Table(*columns, title=f"Decoding {suffix}")
        is_complete &= table.fill(names, partial(beside_memory, options, threads))
        text += table.text
    if names := [name for name in options.names if name in BESIDE_LLAMA_CPP]:
        phases = [(f"irjit, {phase}", "llama.cpp", "speedup") for phase in ("prompt", "decoding")]
        title = f"SmolLM2-135M-Instruct, tokens a second {suffix}"
        table = Table("model", *phases[0], *phases[1], title=title)
        is_complete &= table.fill(names, partial(beside_llama_cpp, options, threads))
        text += table.text
    return text, is_complete


def run(options: Namespace) -> bool:
    examples = [Example(options.models / name) for name in options.names]
    missing = [each.folder for each in examples if not each.onnx_file(EXPORTER).exists()]
    chats = [folder for folder in missing if folder.name in BESIDE_LLAMA_CPP]
    export_apart("bench.quantized.export:export", [each for each in missing if each not in chats])
    export_apart("bench.quantized.chat_files:export", chats)
    texts, outcomes = zip(*(tables(options, threads) for threads in options.threads))
    if options.update_docs and all(outcomes):
        update_docs("quantized", "".join(texts).lstrip(), [*PEERS, "llama-cpp-python"])
    return all(outcomes)
