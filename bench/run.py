"""Exports the workloads, checks irc against PyTorch, and times it beside its peers."""

import argparse
import json
import math
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from peer import PEERS, inductor_environment
from report import OURS, TORCH, Measurement, Row, markdown, update_page
from suite import EXPORTERS, NAMES, Workload, load_outputs

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent


class Failure(Exception):
    """An engine stopped, or gave a wrong answer."""


def execute(command: list[object], **environment: str) -> tuple[str, float]:
    """The command's output, and its peak resident memory in megabytes."""
    Path("/proc/self/clear_refs").write_text("5")  # or the child would start from this one's peak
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


class Ours:
    """Each timing is a new process of irc, and all but the first find the disk cache full."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.cache = tempfile.TemporaryDirectory()
        self.command: list[object] = []

    def bench(self, threads: int, seconds: float) -> tuple[Any, float]:
        words = [*self.command, "--threads", threads, "--seconds", seconds]
        output, peak = execute(words, IRJIT_CACHE_DIR=self.cache.name)
        return json.loads(output), peak

    def load(self, workload: Workload) -> list[Measurement]:
        options = self.options
        arguments = model_arguments(workload, options.exporters[0])
        self.command = [options.irc, "bench", *arguments, "--json"]
        self.cache.cleanup()
        self.cache = tempfile.TemporaryDirectory()
        cold, peak = self.bench(options.threads[0], 0.001)
        warm, _ = self.bench(options.threads[0], 0.001)
        return [
            Measurement(math.inf, cold["compile_ms"], peak, warm["compile_ms"])
            for _ in options.threads
        ]

    def time(self, seconds: float) -> list[float]:
        return [self.bench(threads, seconds)[0]["median_ms"] for threads in self.options.threads]

    def close(self) -> None:
        self.cache.cleanup()


class Peer:
    """A process of peer.py. It is stopped between requests, so that its threads cannot spin."""

    def __init__(self, options: argparse.Namespace, name: str) -> None:
        self.options = options
        self.name = name
        self.process: subprocess.Popen[str] | None = None

    def start(self) -> subprocess.Popen[str]:
        options = self.options
        command = [sys.executable, HERE / "peer.py", self.name, options.exporters[0]]
        environment = {"TORCHINDUCTOR_CACHE_DIR": str(options.models.resolve() / "inductor")}
        environment |= inductor_environment() if self.name == TORCH else {}
        return subprocess.Popen(
            list(map(str, [*command, *options.threads])),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | environment,
            text=True,
        )

    def ask(self, request: str | float) -> Any:
        process = self.process = self.process or self.start()
        assert process.stdin and process.stdout
        process.send_signal(signal.SIGCONT)
        print(json.dumps(request), file=process.stdin, flush=True)
        line = process.stdout.readline()
        if not line:
            self.close()
            raise Failure(f"exit status {process.returncode}")
        process.send_signal(signal.SIGSTOP)
        if isinstance(answer := json.loads(line), str):
            raise Failure(answer)
        return answer

    def load(self, workload: Workload) -> list[Measurement]:
        """In a new process, except that torch.compile, slow to start, keeps one."""
        if self.name != TORCH:
            self.close()
        results = self.ask(str(workload.folder))
        for result in results:
            require_accuracy(workload, result.pop("error"))
        return [Measurement(math.inf, **result) for result in results]

    def time(self, seconds: float) -> list[float]:
        return list(self.ask(seconds))

    def close(self) -> None:
        if self.process:
            self.process.send_signal(signal.SIGCONT)
            self.process.communicate()
        self.process = None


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


def measure_rows(
    options: argparse.Namespace, engines: dict[str, Ours | Peer], workload: Workload
) -> list[Row]:
    """The engines take turns, so that a slow spell of the machine cannot single one out."""
    found: dict[str, list[Measurement]] = {}
    for turn in range(options.rounds + 1):
        for name, engine in engines.items():
            try:
                if turn == 0 and not (name == TORCH and workload.is_quantized):
                    found[name] = engine.load(workload)
                elif name in found:
                    for measurement, median in zip(found[name], engine.time(options.seconds)):
                        measurement.median_ms = min(measurement.median_ms, median)
            except Failure as failure:
                print(f"{workload.name}, {name}: FAILED: {failure}", file=sys.stderr)
                found.pop(name, None)
    for name, measurements in found.items():
        times = ", ".join(f"{measurement.median_ms:.4g}" for measurement in measurements)
        print(f"{workload.name}, {name}: {times} ms", file=sys.stderr)
    return [
        Row(workload.name, threads, {name: each[index] for name, each in found.items()})
        for index, threads in enumerate(options.threads)
    ]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="WORKLOAD", help=f"default: all of {', '.join(NAMES)}")
    add("--irc", type=Path, default=ROOT / "build" / "irc")
    add("--models", type=Path, default=ROOT / "build" / "bench", help="where exports are kept")
    add("--exporters", nargs="+", choices=EXPORTERS, help="the first is timed")
    add("--peers", nargs="*", choices=list(PEERS), default=list(PEERS))
    add("--threads", nargs="+", type=int, default=[2, 1])
    add("--seconds", type=float, default=0.3, help="how long each engine is timed in a round")
    add("--rounds", type=int, default=8)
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
    peers: dict[str, Ours | Peer] = {name: Peer(options, name) for name in options.peers}
    engines = {OURS: Ours(options), **peers}
    rows = []
    try:
        for workload in workloads:
            rows += measure_rows(options, peers if workload.name in wrong else engines, workload)
    finally:
        for engine in engines.values():
            engine.close()
    print(markdown(rows, list(engines)))
    if options.update_docs:
        update_page(ROOT / "docs" / "performance.md", rows, list(engines))
    return 0 if all(OURS in row.engines for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
