"""Exports the workloads, checks irc against PyTorch, and times it beside its peers."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from peer import PEERS
from report import OURS, TORCH, Measurement, Row, markdown, update_page
from suite import EXPORTERS, NAMES, Workload, load_outputs

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent


class Failure(Exception):
    """An engine stopped, or gave a wrong answer."""


def execute(command: list[object], **environment: str) -> tuple[str, float]:
    """The command's output, and its peak resident memory in megabytes."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(
            list(map(str, command)), stdout=output, stderr=errors, env=os.environ | environment
        )
        _, status, usage = os.wait4(process.pid, 0)
        output.seek(0)
        errors.seek(0)
        if status:
            raise Failure(errors.read()[-1000:].strip() or f"wait status {status}")
        return output.read(), usage.ru_maxrss / 1024


def require_accuracy(workload: Workload, error: float) -> None:
    if error > workload.tolerance:
        raise Failure(f"differs from PyTorch by {error:.2g} of the largest value")


def model_arguments(workload: Workload, exporter: str) -> list[object]:
    inputs = [("--input", f"{name}={path}") for name, path in workload.inputs().items()]
    return [workload.model(exporter), *(word for pair in inputs for word in pair)]


def check(irc: Path, workload: Workload, exporter: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        execute([irc, "run", *model_arguments(workload, exporter), "--output-dir", folder])
        error = workload.error(load_outputs(Path(folder)))
    require_accuracy(workload, error)
    return error


def measure_ours(options: argparse.Namespace, workload: Workload) -> list[Measurement]:
    """The first process starts with an empty disk cache, and a short one after it with a full."""
    command = [options.irc, "bench", *model_arguments(workload, options.exporters[0]), "--json"]
    found = []
    with tempfile.TemporaryDirectory() as cache:

        def bench(threads: int, seconds: float) -> tuple[Any, float]:
            words = [*command, "--threads", threads, "--seconds", seconds]
            output, peak = execute(words, IRJIT_CACHE_DIR=cache)
            return json.loads(output), peak

        for threads in options.threads:
            result, peak = bench(threads, options.seconds)
            found.append(Measurement(result["median_ms"], result["compile_ms"], peak))
        found[0].warm_compile_ms = bench(options.threads[0], 0.001)[0]["compile_ms"]
    return found


def start_peer(options: argparse.Namespace, peer: str) -> subprocess.Popen[str]:
    command = [sys.executable, HERE / "peer.py", peer, options.exporters[0], options.seconds]
    environment = {"TORCHINDUCTOR_CACHE_DIR": str(options.models.resolve() / "inductor")}
    # Unless conda's SLEEF is loaded first, torch.compile silently emits scalar code.
    sleef = Path(sys.prefix) / "lib" / "libsleef.so.3"
    if peer == TORCH and sleef.exists():
        environment["LD_PRELOAD"] = str(sleef)
    return subprocess.Popen(
        list(map(str, [*command, *options.threads])),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | environment,
        text=True,
    )


class Peers:
    """Each measurement gets a new process, except that torch.compile, slow to start, keeps one."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.processes: dict[str, subprocess.Popen[str]] = {}

    def stop(self, peer: str) -> None:
        if process := self.processes.pop(peer, None):
            process.communicate()

    def measure(self, peer: str, workload: Workload) -> list[Measurement]:
        process = self.processes.get(peer) or start_peer(self.options, peer)
        self.processes[peer] = process
        assert process.stdin and process.stdout
        print(workload.folder, file=process.stdin, flush=True)
        line = process.stdout.readline()
        if peer != TORCH or not line:
            self.stop(peer)
        results = json.loads(line) if line else f"exit status {process.returncode}"
        if isinstance(results, str):
            raise Failure(results)
        for result in results:
            require_accuracy(workload, result.pop("error"))
        return [Measurement(**result) for result in results]


def export_missing(workloads: list[Workload], exporters: list[str]) -> None:
    for exporter in exporters:
        folders = [found.folder for found in workloads if not found.model(exporter).exists()]
        if folders:
            command = [sys.executable, HERE / "export.py", exporter, *folders]
            subprocess.run(list(map(str, command)), stdout=sys.stderr, check=True)


def check_all(options: argparse.Namespace, workloads: list[Workload]) -> set[str]:
    """The names of the workloads that irc gets wrong."""
    wrong = set()
    for workload in workloads:
        for exporter in options.exporters:
            try:
                verdict = f"error {check(options.irc, workload, exporter):.1e}"
            except Failure as failure:
                verdict = f"FAILED: {failure}"
                wrong.add(workload.name)
            print(f"{workload.name}, {exporter}: {verdict}", file=sys.stderr)
    return wrong


def measure_rows(peers: Peers, engines: list[str], workload: Workload) -> list[Row]:
    options = peers.options
    rows = [Row(workload.name, threads) for threads in options.threads]
    for engine in engines:
        if engine == TORCH and workload.is_quantized:
            continue
        try:
            if engine == OURS:
                found = measure_ours(options, workload)
            else:
                found = peers.measure(engine, workload)
        except Failure as failure:
            print(f"{workload.name}, {engine}: FAILED: {failure}", file=sys.stderr)
            continue
        for row, measurement in zip(rows, found):
            row.engines[engine] = measurement
        times = ", ".join(f"{measurement.median_ms:.4g}" for measurement in found)
        print(f"{workload.name}, {engine}: {times} ms", file=sys.stderr)
    return rows


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="WORKLOAD", help=f"default: all of {', '.join(NAMES)}")
    add("--irc", type=Path, default=ROOT / "build" / "irc")
    add("--models", type=Path, default=ROOT / "build" / "bench", help="where exports are kept")
    add("--exporters", nargs="+", choices=EXPORTERS, help="the first is timed")
    add("--peers", nargs="*", choices=list(PEERS), default=list(PEERS))
    add("--threads", nargs="+", type=int, default=[2, 1])
    add("--seconds", type=float, default=1.0, help="how long each engine is timed")
    add("--check-only", action="store_true", help="time nothing, and check both exporters")
    add("--update-docs", action="store_true", help="rewrite the results in docs/performance.md")
    options = parser.parse_args()
    options.exporters = options.exporters or EXPORTERS[: 2 if options.check_only else 1]
    if unknown := [name for name in options.names if name not in NAMES]:
        parser.error(f"no such workload: {', '.join(unknown)}")
    if not options.irc.is_file():
        parser.error(f"{options.irc} does not exist: build it, or give --irc")
    return options


def main() -> int:
    options = parse_options()
    workloads = [Workload(options.models.resolve() / name) for name in options.names or NAMES]
    export_missing(workloads, options.exporters)
    wrong = check_all(options, workloads)
    if options.check_only:
        return 1 if wrong else 0
    engines = [OURS, *options.peers]
    peers = Peers(options)
    rows = [
        row
        for found in workloads
        for row in measure_rows(peers, options.peers if found.name in wrong else engines, found)
    ]
    peers.stop(TORCH)
    print(markdown(rows, engines))
    if options.update_docs:
        update_page(ROOT / "docs" / "performance.md", rows, engines)
    return 0 if all(OURS in row.engines for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
