"""Checks and times one call of each operator on one thread, and lists those that lag.

An operator lags if it is over three times slower than eager PyTorch at either size, or if it is
over 1.5 times slower at the larger size, and its time has grown over twice as much as both
PyTorch's and the size have.

Compiled code gives each result contiguous memory of its own, so PyTorch's results are copied if
they lack that. What irjit's Python package spends on a call, and on making a view of an argument
again, is taken off its times.
"""

import ast
import math
import statistics
import threading
import time
import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import irjit
import torch

from bench.common.options import add_names, add_seconds
from bench.common.process import Failure
from bench.common.tables import Table, number, ratio, report_failure
from bench.common.timing import best_of_rounds
from bench.operators.calls import all_calls
from bench.operators.inputs import inputs_at

SCALES = (1, 10)
MOST_SLOWDOWN = 3
NOTABLE_SLOWDOWN = 1.5
MOST_GROWTH = 2
CONFIRMING_ROUNDS = 5  # for a notable slowdown, which another process may have caused
SHORTEST_MILLISECONDS = 0.05  # below which a difference is noise
LONGEST_SECONDS = 10  # after which a call is cancelled
TOLERANCE = 2e-3
# PyTorch promises no signs for these vectors, and no order of eigenvalues.
UNCHECKED = {"svd", "linalg.svd", "linalg.eig", "linalg.eigh", "linalg.eigvals"}
CALLS = all_calls()


def add_options(parser: ArgumentParser) -> None:
    add_names(parser, CALLS)
    add_seconds(parser, 0.005)
    parser.add_argument("--all", action="store_true", help="also list those that do not lag")


def least_milliseconds(call: Callable[[], object], seconds: float) -> float:
    """CPU time, so that other processes matter little. A long call is not repeated."""
    times: list[float] = []
    while sum(times) < seconds or (len(times) < 3 and sum(times) < 20 * seconds):
        start = time.thread_time()
        call()
        times.append(time.thread_time() - start)
    return 1000 * min(times)


def leaves(value: Any) -> list[torch.Tensor]:
    if isinstance(value, (tuple, list)):
        return [leaf for item in value for leaf in leaves(item)]
    tensor = torch.as_tensor(value)
    return (
        [tensor.resolve_conj().real, tensor.resolve_conj().imag]
        if tensor.is_complex()
        else [tensor]
    )


def is_view(value: Any, arguments: Sequence[torch.Tensor]) -> bool:
    address = value.untyped_storage().data_ptr() if torch.is_tensor(value) else None
    return any(address == argument.untyped_storage().data_ptr() for argument in arguments)


def needs_copy(value: Any, arguments: Sequence[torch.Tensor]) -> bool:
    return is_view(value, arguments) or (torch.is_tensor(value) and not value.is_contiguous())


def without_views(function: Callable[..., Any], *arguments: torch.Tensor) -> list[Any]:
    result = function(*arguments)
    return [
        item.clone(memory_format=torch.contiguous_format) if needs_copy(item, arguments) else item
        for item in (result if isinstance(result, (tuple, list)) else [result])
    ]


def first_result(function: irjit.Function, arguments: Sequence[torch.Tensor]) -> Any:
    cancellation = irjit.Cancellation()
    watchdog = threading.Timer(LONGEST_SECONDS, cancellation.cancel)
    watchdog.start()
    try:
        return function.call(arguments, {}, cancellation=cancellation)
    finally:
        watchdog.cancel()


def require_equal(ours: Any, theirs: Any) -> None:
    for found, wanted in zip(leaves(ours), leaves(theirs), strict=True):
        finite = wanted.double().nan_to_num(0, 0, 0).abs()
        scale = float(finite.mean()) if wanted.is_floating_point() and wanted.numel() else 0
        rtol = TOLERANCE if wanted.is_floating_point() else 0
        if found.shape != wanted.shape:
            raise Failure(f"a result has the shape {found.shape}, and not {wanted.shape}")
        if not torch.allclose(found.double(), wanted.double(), rtol, TOLERANCE * scale, True):
            raise Failure("a result differs from PyTorch's")


class Timer:
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.engine = irjit.Engine(threads=1)
        self.call_cost = self.least_cost("x + 1")
        self.view_cost = self.least_cost("x[1]") - self.call_cost

    def least_cost(self, expression: str) -> float:
        function = self.engine.parse(f"def main(x):\n    return {expression}\n").function()
        call = partial(function, torch.ones(2))
        call()
        return least_milliseconds(call, 0.05)

    def measure(self, name: str, scale: int) -> tuple[float, float]:
        """The milliseconds of irjit and of PyTorch."""
        inputs = inputs_at(scale)
        words = [node.id for node in ast.walk(ast.parse(CALLS[name])) if isinstance(node, ast.Name)]
        parameters = [key for key in inputs if key in words]
        arguments = [inputs[key] for key in parameters]
        text = "import torch\nimport torch.nn.functional as F\n"
        text += f"def main({', '.join(parameters)}):\n    return {CALLS[name]}\n"
        scope: dict[str, Any] = {}
        exec(text, scope)
        peer = partial(without_views, scope["main"], *arguments)
        state = torch.get_rng_state()
        wanted = peer()
        try:
            function = self.engine.parse(text, f"{name}.py").function()
            found = first_result(function, arguments)
        except irjit.Error as error:
            raise Failure(str(error).splitlines()[0]) from error
        if scale == 1 and name not in UNCHECKED and torch.equal(state, torch.get_rng_state()):
            require_equal(found, wanted)
        views = sum(is_view(leaf, arguments) for leaf in leaves(found))
        overhead = self.call_cost + views * self.view_cost
        calls = partial(function, *arguments), peer
        timers = [partial(least_milliseconds, call, self.seconds) for call in calls]
        ours, theirs = best_of_rounds(timers, 1)
        if ours - overhead > NOTABLE_SLOWDOWN * theirs:
            ours, theirs = best_of_rounds(timers, CONFIRMING_ROUNDS)
        ours -= overhead
        return max(ours, SHORTEST_MILLISECONDS), max(theirs, SHORTEST_MILLISECONDS)


def verdict(usual: tuple[float, float], large: tuple[float, float]) -> str:
    before, after = usual[0] / usual[1], large[0] / large[1]
    is_superlinear = large[0] > MOST_GROWTH * SCALES[1] * usual[0]
    grows = is_superlinear and after > max(NOTABLE_SLOWDOWN, MOST_GROWTH * before)
    return ", ".join(["slow"] * (max(before, after) > MOST_SLOWDOWN) + ["grows"] * grows)


def run(options: Namespace) -> bool:
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    timer = Timer(options.seconds)
    columns = ["irjit, ms", "eager, ms", "speedup"]
    table = Table(
        "operator", "lag", *columns, *(f"ten times: {c}" for c in columns), text_columns=2
    )
    verdicts, speedups = [], []
    for name in options.names:
        try:
            times = [timer.measure(name, scale) for scale in SCALES]
        except Failure as failure:
            report_failure(name, failure)
            continue
        verdicts.append(verdict(*times))
        speedups += [peer / ours for ours, peer in times]
        if verdicts[-1] or options.all or len(options.names) < len(CALLS):
            cells = [(number(ours), number(peer), ratio(peer / ours)) for ours, peer in times]
            table.add(name, verdicts[-1], *cells[0], *cells[1])
    slow, growing = (sum(word in text for text in verdicts) for word in ("slow", "grows"))
    mean = statistics.geometric_mean(speedups) if speedups else math.nan
    print(f"\nOf {len(verdicts)} operators, {slow} are slow and {growing} grow too fast.")
    print(f"The geometric mean of the speedups is {ratio(mean)}.")
    return len(verdicts) == len(options.names)
