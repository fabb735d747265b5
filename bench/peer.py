"""Times one peer: peer.py PEER EXPORTER THREADS..

It answers each line of JSON on standard input with one: a list with an entry for each thread count,
or the text of a failure. A workload's folder loads that workload, and a number times it for that
many seconds. Each peer gets a process to itself, because idle thread pools spin.
"""

import functools
import json
import os
import re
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
        request.set_tensor(name, openvino.Tensor(array))
    return lambda: request.infer(share_outputs=True).to_tuple()


def inductor_environment() -> dict[str, str]:
    """Unless conda's SLEEF is loaded first, torch.compile silently emits scalar code."""
    sleef = Path(sys.base_prefix) / "lib" / "libsleef.so.3"
    return {"LD_PRELOAD": str(sleef)} if sleef.exists() else {}


def require_vectorizing_inductor() -> None:
    from torch._inductor.cpu_vec_isa import pick_vec_isa

    if not pick_vec_isa():
        raise RuntimeError("torch.compile cannot emit vector code here, so it is no fair peer")


@functools.lru_cache(maxsize=1)
def compiled_module(name: str) -> tuple[Callable[..., Any], list[str]]:
    """Without guards and with dynamic threads, one compilation serves every thread count."""
    import torch
    from workloads import build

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


def resident_megabytes(field: str) -> float:
    found = re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    assert found
    return int(found[1]) / 1024


def load(
    peer: str, workload: Workload, exporter: str, threads: int
) -> tuple[Call, dict[str, float]]:
    """The peer's import counts towards its time and memory; Python and NumPy do not."""
    before = resident_megabytes("VmRSS")
    inputs = {name: np.load(path) for name, path in workload.inputs().items()}
    start = time.perf_counter()
    call = PEERS[peer](workload.model(exporter), inputs, threads)
    result = call()
    first = time.perf_counter() - start
    peak = resident_megabytes("VmHWM") - before
    outputs = result if isinstance(result, list | tuple) else [result]
    error = workload.error([np.asarray(output) for output in outputs])
    return call, {"error": error, "compile_ms": 1000 * first, "peak_megabytes": peak}


def main(peer: str, exporter: str, *threads: str) -> None:
    # Whatever the peer prints goes to standard error.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    loaded: list[tuple[Call, dict[str, float]]] = []
    for request in map(json.loads, sys.stdin):
        found: object
        try:
            if isinstance(request, str):
                loaded = [load(peer, Workload(Path(request)), exporter, int(n)) for n in threads]
                found = [facts for _, facts in loaded]
            else:
                found = [median_milliseconds(call, request) for call, _ in loaded]
        except Exception as error:
            found = f"{type(error).__name__}: {error}"[:1000]
        print(json.dumps(found), file=answers, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
