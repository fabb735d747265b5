"""Times one back end, in a worker process."""

import time
from typing import Any

import torch

from bench.common.inductor import require_vectorizing_inductor
from bench.common.timing import median_milliseconds
from bench.common.workloads import build


def settings_of(backend: str) -> dict[str, Any]:
    is_frozen = backend.endswith("_frozen")
    if backend.startswith("inductor"):
        require_vectorizing_inductor()
        return {"options": {"freezing": is_frozen}}
    from irjit import torch_backend

    return {"backend": torch_backend.backend, "options": {"freeze": is_frozen}}


def measure(backend: str, workload: str, seconds: float, rounds: int) -> tuple[float, float]:
    """The seconds to the first result, and the milliseconds of a warm call."""
    module, named_inputs = build(workload)
    inputs = list(named_inputs.values())
    torch.set_grad_enabled(False)
    expected = module(*inputs)
    start = time.perf_counter()
    compiled = torch.compile(module, **settings_of(backend))
    result = compiled(*inputs)
    first = time.perf_counter() - start
    torch.testing.assert_close(result, expected, rtol=1e-3, atol=1e-3)
    return first, min(
        median_milliseconds(lambda: compiled(*inputs), seconds) for _ in range(rounds)
    )
