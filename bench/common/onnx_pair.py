"""Runs an ONNX model in irjit's Python package and in ONNX Runtime, and compares the results."""

import timeit
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import irjit
import numpy as np
import onnxruntime

from bench.common.example import TOLERANCE, Array
from bench.common.tables import Table, number, report_failure
from bench.common.timing import best_of_rounds


@dataclass
class Verdict:
    cells: list[str]
    is_right: bool


def arrays_of(results: object) -> list[Array]:
    return [np.asarray(item) for item in (results if isinstance(results, tuple) else [results])]


def open_peer(model: Path | bytes, optimizes: bool = True) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    if not optimizes:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    # Its threads spin during its calls, as usual, but not during ours.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # By default, its 8-bit products saturate on processors that have AVX2 but not VNNI.
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(model, options)


class Pair:
    """One model in irjit and in ONNX Runtime. Both get every call."""

    def __init__(self, path: Path) -> None:
        self.engine = irjit.Engine(cache_folder="")
        self.function = self.engine.load(path)
        self.peer = open_peer(path)
        self.error = 0.0  # the largest so far, as a share of the largest expected magnitude
        self.distance = 0.0  # the same, unscaled
        self.inputs: dict[str, Array] = {}  # of the last call

    def __call__(self, **inputs: Array) -> list[Array]:
        self.inputs = inputs
        outputs = arrays_of(self.function(**inputs))
        expected = self.peer.run(None, inputs)
        for ours, theirs in zip(outputs, expected, strict=True):
            self.compare(ours, theirs)
        return outputs

    def compare(self, ours: Array, theirs: Array) -> None:
        distance = np.abs(ours - theirs).max() if ours.shape == theirs.shape else np.inf
        distance = np.nan_to_num(distance, nan=np.inf)
        self.distance = max(self.distance, distance)
        self.error = max(self.error, distance / np.abs(theirs).max())

    def times(self) -> list[float]:
        """The milliseconds of the last call, in irjit and in ONNX Runtime."""

        def fastest_ms(call: Callable[[], object]) -> float:
            return 1000 * min(timeit.repeat(call, number=1, repeat=2))

        calls = [lambda: self.function(**self.inputs), lambda: self.peer.run(None, self.inputs)]
        return best_of_rounds([partial(fastest_ms, call) for call in calls], 2)

    @property
    def compilations(self) -> int:
        return self.engine.statistics.compilations

    def verdict(self, name: str, is_right: bool | None = None) -> Verdict:
        """Unless `is_right` says otherwise, the usual tolerance decides."""
        name += " (interpreted)" if self.engine.statistics.interpreted_calls else ""
        times = [number(time) for time in self.times()]
        cells = [name, f"{self.distance:.1e}", f"{self.error:.1e}", str(self.compilations), *times]
        return Verdict(cells, self.error <= TOLERANCE if is_right is None else is_right)


def run_checks(checks: Mapping[str, Callable[[], Iterable[Verdict]]]) -> bool:
    """Prints a table of the verdicts, and returns whether all are right."""
    columns = ["model", "largest difference", "as a share", "compilations"]
    table = Table(*columns, "irjit, ms", "onnxruntime, ms", "verdict")
    outcomes = []
    for name, check in checks.items():
        try:
            for verdict in check():
                table.add(*verdict.cells, "ok" if verdict.is_right else "WRONG")
                outcomes.append(verdict.is_right)
        except irjit.Error as error:
            report_failure(name, error)
            outcomes.append(False)
    print(f"\n{sum(outcomes)} of {len(outcomes)} match\n")
    return all(outcomes)
