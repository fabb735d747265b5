"""Times torch.compile with irjit beside its default back end: torch_compile.py [WORKLOAD...]

Each gets a process of its own and empty caches. The irjit package must be importable, as it is
with PYTHONPATH=build/python.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from typing import Any

from peer import inductor_environment, median_milliseconds, require_vectorizing_inductor

BACKENDS = ["inductor", "inductor, frozen", "irjit", "irjit, frozen"]


def measure(backend: str, workload: str) -> dict[str, float]:
    import torch
    from workloads import build

    module, named_inputs = build(workload)
    inputs = list(named_inputs.values())
    torch.set_grad_enabled(False)
    expected = module(*inputs)
    start = time.perf_counter()
    settings: dict[str, Any] = {"options": {"freezing": "frozen" in backend}}
    if backend.startswith("inductor"):
        require_vectorizing_inductor()
    else:
        from irjit import torch_backend

        settings = {"backend": torch_backend.backend, "options": {"freeze": "frozen" in backend}}
    compiled = torch.compile(module, **settings)
    result = compiled(*inputs)
    first = time.perf_counter() - start
    torch.testing.assert_close(result, expected, rtol=1e-3, atol=1e-3)
    medians = [median_milliseconds(lambda: compiled(*inputs), 1) for _ in range(8)]
    return {"first": first, "median": min(medians)}


def measure_apart(backend: str, workload: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"TORCHINDUCTOR_CACHE_DIR": cache, "IRJIT_CACHE_DIR": ""}
        environment |= inductor_environment()
        command = [sys.executable, __file__, "--only", backend, workload]
        output = subprocess.check_output(command, env=environment, text=True)
    return dict(json.loads(output.splitlines()[-1]))


def main(*arguments: str) -> None:
    if arguments[:1] == ("--only",):
        print(json.dumps(measure(*arguments[1:])))
        return
    print("| workload | back end | first result, s | median, ms |\n| --- | --- | ---: | ---: |")
    for workload in arguments or ["minilm"]:
        for backend in BACKENDS:
            found = measure_apart(backend, workload)
            print(f"| {workload} | {backend} | {found['first']:.1f} | {found['median']:.1f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
