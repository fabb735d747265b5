"""Times one workload under each back end, with a new process and empty caches for each."""

import tempfile
from argparse import ArgumentParser, Namespace
from functools import partial

from bench.common.inductor import inductor_environment
from bench.common.options import add_names, add_rounds, add_seconds
from bench.common.process import call_apart
from bench.common.tables import Table, number, update_docs
from bench.inference.groups import NAMES

BACKENDS = ["inductor", "inductor_frozen", "irjit", "irjit_frozen"]


def add_options(parser: ArgumentParser) -> None:
    add_names(parser, BACKENDS, documented=True)
    add_seconds(parser, 1)
    add_rounds(parser, 8)
    purpose = "a workload of the inference suite; by default, minilm"
    parser.add_argument("--workload", choices=NAMES, default="minilm", metavar="NAME", help=purpose)


def measure(options: Namespace, backend: str) -> list[str]:
    with tempfile.TemporaryDirectory() as cache:
        first_seconds, median_ms = call_apart(
            "bench.torch_compile.backend:measure",
            *(backend, options.workload, options.seconds, options.rounds),
            TORCHINDUCTOR_CACHE_DIR=cache,
            IRJIT_CACHE_DIR="",
            **inductor_environment(),
        )
    return [f"{first_seconds:.1f}", number(median_ms)]


def run(options: Namespace) -> bool:
    table = Table("back end", "first result, s", "one call, ms")
    is_complete = table.fill(options.names, partial(measure, options))
    if options.update_docs and is_complete:
        update_docs("torch_compile", table.text, ["torch"])
    return is_complete
