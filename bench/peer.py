"""Times one peer on one workload: peer.py PEER FOLDER EXPORTER THREADS SECONDS.

Prints a JSON object. Each peer gets a process to itself, because idle thread pools spin.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from suite import Array, Workload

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
        request.set_tensor(name, openvino.Tensor(array, shared_memory=True))
    return lambda: request.infer(share_outputs=True).to_tuple()


def torch_call(model: Path, inputs: dict[str, Array], threads: int) -> Call:
    import torch
    from workloads import build

    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    module, order = build(model.parent.name)
    tensors = [torch.from_numpy(inputs[name]) for name in order]
    compiled = torch.compile(module, options={"freezing": True})
    return lambda: compiled(*tensors)


PEERS = {"onnxruntime": onnxruntime_call, "openvino": openvino_call, "torch.compile": torch_call}


def median_milliseconds(call: Call, seconds: float) -> float:
    """The first third of the calls only warm the caches and threads."""
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(times) < 6 or time.perf_counter() < deadline:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times[len(times) // 3 :])


def measure(peer: str, folder: str, exporter: str, threads: str, seconds: str) -> dict[str, float]:
    workload = Workload(Path(folder))
    inputs = {name: np.load(path) for name, path in workload.inputs().items()}
    start = time.perf_counter()
    call = PEERS[peer](workload.model(exporter), inputs, int(threads))
    result = call()
    first = time.perf_counter() - start
    outputs = result if isinstance(result, list | tuple) else [result]
    return {
        "error": workload.error([np.asarray(output) for output in outputs]),
        "compile_ms": 1000 * first,
        "median_ms": median_milliseconds(call, float(seconds)),
    }


if __name__ == "__main__":
    print(json.dumps(measure(*sys.argv[1:])))
