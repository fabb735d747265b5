"""Exports the workloads, checks irc against PyTorch, and times it beside its peers."""

import sys
from argparse import ArgumentParser, Namespace

from bench.common.example import EXPORTERS, Example, require_accuracy
from bench.common.options import add_irc, add_models, add_names, add_rounds, add_seconds
from bench.common.process import Failure, export_apart
from bench.common.tables import PAGE, report_failure, update_docs
from bench.inference.engines import Engine, Measurement, Ours, Peer, irc_arguments
from bench.inference.groups import NAMES, OURS, TORCH, is_quantized, tolerance
from bench.inference.peer import PEERS
from bench.inference.report import Row, draw_chart, print_tables


def add_options(parser: ArgumentParser) -> None:
    add_names(parser, NAMES, documented=True)
    add_irc(parser)
    add_models(parser, "inference")
    add_seconds(parser, 0.3)
    add_rounds(parser, 8)
    add = parser.add_argument
    add("--exporters", nargs="+", choices=EXPORTERS, help="all are checked, and the first is timed")
    add("--peers", nargs="*", choices=list(PEERS), default=list(PEERS), help="by default, all")
    add("--threads", nargs="+", type=int, default=[2, 1], help="by default, 2 and 1")
    add("--check-only", action="store_true", help="time nothing, and check both exporters")


def is_right(options: Namespace, example: Example, exporter: str) -> bool:
    subject = f"{example.name}, {exporter}"
    try:
        error = example.error(options.irc.outputs(irc_arguments(example, exporter)))
        require_accuracy(error, tolerance(example.name))
    except Failure as failure:
        report_failure(subject, failure)
        return False
    print(f"{subject}: error {error:.1e}", file=sys.stderr)
    return True


def measure(options: Namespace, engines: dict[str, Engine], example: Example) -> list[Row]:
    """The engines take turns, so that a slow spell cannot single one out. One that fails leaves."""
    found: dict[str, list[Measurement]] = {}
    for turn in range(options.rounds + 1):
        for name, engine in engines.items():
            try:
                if turn == 0 and not (name == TORCH and is_quantized(example.name)):
                    found[name] = engine.load(example)
                elif name in found:
                    for measurement, median in zip(found[name], engine.time()):
                        measurement.median_ms = min(measurement.median_ms, median)
            except Failure as failure:
                report_failure(f"{example.name}, {name}", failure)
                found.pop(name, None)
    for name, measurements in found.items():
        times = ", ".join(f"{measurement.median_ms:.4g}" for measurement in measurements)
        print(f"{example.name}, {name}: {times} ms", file=sys.stderr)
    return [
        Row(example.name, threads, {name: each[index] for name, each in found.items()})
        for index, threads in enumerate(options.threads)
    ]


def publish(rows: list[Row], tables: str) -> None:
    chart = PAGE.with_suffix(".svg")
    draw_chart(rows, chart)
    measured = {engine for row in rows for engine in row.engines}
    packages = [*sorted(measured - {OURS, TORCH}), "torch"]
    update_docs("inference", f"![Speedup over the fastest peer]({chart.name})\n{tables}", packages)


def run(options: Namespace) -> bool:
    options.exporters = options.exporters or EXPORTERS[: 2 if options.check_only else 1]
    examples = [Example(options.models / name) for name in options.names]
    wrong = set()
    for exporter in options.exporters:
        missing = [each.folder for each in examples if not each.onnx_file(exporter).exists()]
        export_apart("bench.inference.export:export", missing, exporter)
        wrong |= {example for example in examples if not is_right(options, example, exporter)}
    if options.check_only:
        return not wrong

    peers: dict[str, Engine] = {name: Peer(options, name) for name in options.peers}
    engines: dict[str, Engine] = {OURS: Ours(options), **peers}
    rows = []
    try:
        for example in examples:
            rows += measure(options, peers if example in wrong else engines, example)
    finally:
        for engine in engines.values():
            engine.close()
    tables = print_tables(rows, list(engines))
    is_complete = all(OURS in row.engines for row in rows)
    if options.update_docs and is_complete:
        publish(rows, tables)
    return is_complete
