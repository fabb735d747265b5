"""Runs irjit's Python package, in a worker process, as bench.inference.peer runs a peer."""

import time
from functools import partial
from pathlib import Path

import irjit
import numpy as np

from bench.common.example import Example
from bench.inference.peer import loaded
from bench.published.files import EXPORTER, second_size


def load(folder: str, threads: int) -> dict[str, float]:
    """Calls the model at both sizes, with no disk cache. The first is then ready to be timed."""
    example = Example(Path(folder))
    cases = [(each, each.inputs()) for each in (example, second_size(example))]
    times, errors = [time.perf_counter()], []
    engine = irjit.Engine(cache_folder="", threads=threads)
    function = engine.load(example.onnx_file(EXPORTER))
    for each, inputs in cases:
        result = function(**inputs)
        times.append(time.perf_counter())
        errors.append(each.error([np.asarray(result)]))
    loaded[:] = [partial(function, **cases[0][1])]
    return {
        "error": max(errors),
        "first_result_ms": 1000 * (times[1] - times[0]),
        "second_size_ms": 1000 * (times[2] - times[1]),
        "compilations": engine.statistics.compilations,
    }
