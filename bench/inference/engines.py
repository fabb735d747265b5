"""irjit and its peers behind one interface: load a workload, then time it round after round."""

import math
import tempfile
from argparse import Namespace
from dataclasses import dataclass
from typing import Protocol

from bench.common.example import Example, require_accuracy
from bench.common.inductor import inductor_environment
from bench.common.irc import Timing, input_options
from bench.common.process import Worker
from bench.inference.groups import TORCH, tolerance


@dataclass
class Measurement:
    first_result_ms: float
    peak_megabytes: float
    cached_first_result_ms: float | None = None
    median_ms: float = math.inf  # of the best round so far


class Engine(Protocol):
    """Each list has an item for each of the thread counts in the options."""

    def load(self, example: Example) -> list[Measurement]: ...

    def time(self) -> list[float]: ...

    def close(self) -> None: ...


def irc_arguments(example: Example, exporter: str) -> list[object]:
    return [example.onnx_file(exporter), *input_options(example.input_files())]


class Ours:
    """Each timing is a new process of irc, and all but the first find the disk cache full."""

    def __init__(self, options: Namespace) -> None:
        self.options = options
        self.cache = tempfile.TemporaryDirectory()
        self.arguments: list[object] = []

    def bench(self, threads: int, seconds: float) -> Timing:
        cache = self.cache.name
        return self.options.irc.bench(self.arguments, threads, seconds, IRJIT_CACHE_DIR=cache)

    def load(self, example: Example) -> list[Measurement]:
        self.arguments = irc_arguments(example, self.options.exporters[0])
        self.cache.cleanup()
        self.cache = tempfile.TemporaryDirectory()
        cold = self.bench(self.options.threads[0], 0.001)
        warm = self.bench(self.options.threads[0], 0.001)
        return [
            Measurement(cold.first_result_ms, cold.peak_megabytes, warm.first_result_ms)
            for _ in self.options.threads
        ]

    def time(self) -> list[float]:
        seconds = self.options.seconds
        return [self.bench(threads, seconds).median_ms for threads in self.options.threads]

    def close(self) -> None:
        self.cache.cleanup()


class Peer:
    """A worker that runs peer.py."""

    def __init__(self, options: Namespace, name: str) -> None:
        self.options = options
        self.name = name
        environment = {}
        if name == TORCH:
            environment = inductor_environment()
            environment["TORCHINDUCTOR_CACHE_DIR"] = str(options.models / "inductor")
        self.worker = Worker(**environment)

    def load(self, example: Example) -> list[Measurement]:
        """In a new process, except that torch.compile, which is slow to start, keeps one."""
        if self.name != TORCH:
            self.close()
        arguments = self.name, example.folder, self.options.exporters[0], self.options.threads
        results = self.worker.call("bench.inference.peer:load", *arguments)
        for result in results:
            require_accuracy(result.pop("error"), tolerance(example.name))
        return [Measurement(**result) for result in results]

    def time(self) -> list[float]:
        return list(self.worker.call("bench.inference.peer:time_loaded", self.options.seconds))

    def close(self) -> None:
        self.worker.close()
