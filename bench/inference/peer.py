"""Runs one peer, in a worker process.

Each peer is imported only when it loads a model, since that counts towards its time and memory.
"""

import functools
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from bench.common.example import Array, Example
from bench.common.inductor import require_vectorizing_inductor
from bench.common.process import resident_megabytes
from bench.common.timing import median_milliseconds
from bench.inference.groups import TORCH

Call = Callable[[], Any]


def onnxruntime_call(model: Path, inputs: dict[str, Array], threads: int) -> Call:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return lambda: session.run(None, inputs)


def openvino_call(model: Path, inputs: dict[str, Array], threads: int) -> Call:
    # Without this module OpenVINO sends no usage statistics.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": threads,
    }
    compiled = openvino.Core().compile_model(model, "CPU", settings)
    request = compiled.create_infer_request()
    for name, array in inputs.items():
        request.set_tensor(name, openvino.Tensor(array))
    return lambda: request.infer(share_outputs=True).to_tuple()


@functools.lru_cache(maxsize=1)
def compiled_module(name: str) -> tuple[Callable[..., Any], list[str]]:
    """Without guards and with dynamic threads, one compilation serves every thread count."""
    import torch

    from bench.common.workloads import build

    require_vectorizing_inductor()
    torch.compiler.reset()
    module, inputs = build(name)
    options: dict[str, Any] = {
        "freezing": True,
        "cpp.dynamic_threads": True,
        "guard_filter_fn": lambda guards: [False] * len(guards),
    }
    return torch.compile(module, options=options), list(inputs)


def torch_call(model: Path, inputs: dict[str, Array], threads: int) -> Call:
    import torch

    torch.set_grad_enabled(False)
    compiled, order = compiled_module(model.parent.name)
    tensors = [torch.from_numpy(inputs[name]) for name in order]

    def call() -> Any:
        if torch.get_num_threads() != threads:
            torch.set_num_threads(threads)
        return compiled(*tensors)

    return call


PEERS = {"onnxruntime": onnxruntime_call, "openvino": openvino_call, TORCH: torch_call}

loaded: list[Call] = []  # the latest workload, once for each thread count


def first_call(peer: str, example: Example, exporter: str, threads: int) -> dict[str, float]:
    before = resident_megabytes()
    inputs = example.inputs()
    start = time.perf_counter()
    call = PEERS[peer](example.onnx_file(exporter), inputs, threads)
    result = call()
    seconds = time.perf_counter() - start
    peak = resident_megabytes("VmHWM") - before
    loaded.append(call)
    outputs = result if isinstance(result, list | tuple) else [result]
    error = example.error([np.asarray(output) for output in outputs])
    return {"error": error, "first_result_ms": 1000 * seconds, "peak_megabytes": peak}


def load(peer: str, folder: str, exporter: str, threads: list[int]) -> list[dict[str, float]]:
    loaded.clear()
    return [first_call(peer, Example(Path(folder)), exporter, count) for count in threads]


def time_loaded(seconds: float) -> list[float]:
    return [median_milliseconds(call, seconds) for call in loaded]
