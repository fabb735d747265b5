"""Checks and times one call of each operator on one thread, and lists those that lag.

An operator lags if it is over three times slower than eager PyTorch at either size, or if it is
over 1.5 times slower at the larger size, and its time has grown over twice as much as both
PyTorch's and the size have.

Compiled code gives each result contiguous memory of its own, so PyTorch's results are copied if
they lack that, and the script that is timed clones its views of arguments too. What irjit's Python
package spends on a call and on each tensor that it returns is taken off irjit's times.

Other processes can slow one side for seconds. So an operator that comes near a limit is timed again
after all the others, and each side keeps its lowest time.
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
CONFIRMING_PASSES = 3
CONFIRMING_ROUNDS = 3
SHORTEST_MILLISECONDS = 0.05  # below which a difference is noise
LONGEST_SECONDS = 10  # after which a call is cancelled
TOLERANCE = 2e-3
# PyTorch promises no signs for these vectors, and no order of eigenvalues.
UNCHECKED = {"svd", "linalg.svd", "linalg.eig", "linalg.eigh", "linalg.eigvals"}
UNCHECKED |= {"empty", "empty_like", "empty_strided", "empty_permuted"}  # nor any content
UNCHECKED |= {"new_empty", "new_empty_strided"}
CALLS = all_calls()

Times = tuple[float, float]  # the milliseconds of irjit and of PyTorch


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


def script_of(parameters: Sequence[str], expression: str) -> str:
    imports = "import torch\nimport torch.nn.functional as F\n"
    return f"{imports}def main({', '.join(parameters)}):\n    return {expression}\n"


def cloned(expression: str, result: Any) -> str:
    if torch.is_tensor(result):
        return f"({expression}).clone()"
    return f"[part.clone() for part in {expression}]"


class Timer:
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.engine = irjit.Engine(threads=1)
        self.idle_calls: dict[int, Callable[[], object]] = {}

    def idle_call(self, result: Any) -> Callable[[], object]:
        """One that does next to no work, and returns as many tensors."""
        count = len(result) if isinstance(result, (tuple, list)) else 1
        if count not in self.idle_calls:
            text = script_of(["x"], ", ".join(f"x + {number}" for number in range(count)))
            self.idle_calls[count] = partial(self.engine.parse(text).function(), torch.ones(2))
            self.idle_calls[count]()
        return self.idle_calls[count]

    def measure(self, name: str, scale: int, rounds: int) -> Times:
        inputs = inputs_at(scale)
        words = [node.id for node in ast.walk(ast.parse(CALLS[name])) if isinstance(node, ast.Name)]
        parameters = [key for key in inputs if key in words]
        arguments = [inputs[key] for key in parameters]
        text = script_of(parameters, CALLS[name])
        scope: dict[str, Any] = {}
        exec(text, scope)
        peer = partial(without_views, scope["main"], *arguments)
        state = torch.get_rng_state()
        wanted = peer()
        try:
            function = self.engine.parse(text, f"{name}.py").function()
            found = first_result(function, arguments)
            if any(is_view(leaf, arguments) for leaf in leaves(found)):
                text = script_of(parameters, cloned(CALLS[name], found))
                function = self.engine.parse(text, f"{name}.py").function()
                first_result(function, arguments)
        except irjit.Error as error:
            raise Failure(str(error).splitlines()[0]) from error
        if scale == 1 and name not in UNCHECKED and torch.equal(state, torch.get_rng_state()):
            require_equal(found, wanted)
        calls = partial(function, *arguments), peer, self.idle_call(found)
        timers = [partial(least_milliseconds, call, self.seconds) for call in calls]
        ours, theirs, overhead = best_of_rounds(timers, rounds)
        return max(ours - overhead, SHORTEST_MILLISECONDS), max(theirs, SHORTEST_MILLISECONDS)


def verdict(usual: Times, large: Times) -> str:
    before, after = usual[0] / usual[1], large[0] / large[1]
    is_superlinear = large[0] > MOST_GROWTH * SCALES[1] * usual[0]
    grows = is_superlinear and after > max(NOTABLE_SLOWDOWN, MOST_GROWTH * before)
    return ", ".join(["slow"] * (max(before, after) > MOST_SLOWDOWN) + ["grows"] * grows)


def survey(timer: Timer, names: Sequence[str]) -> dict[str, list[Times]]:
    """The times at each scale, of the operators that do not fail."""
    found = {}
    for name in names:
        try:
            found[name] = [timer.measure(name, scale, 1) for scale in SCALES]
        except Failure as failure:
            report_failure(name, failure)
    for _ in range(CONFIRMING_PASSES):
        for name, times in found.items():
            for place, (ours, theirs) in enumerate(times):
                if ours > NOTABLE_SLOWDOWN * theirs:
                    again = timer.measure(name, SCALES[place], CONFIRMING_ROUNDS)
                    times[place] = min(ours, again[0]), min(theirs, again[1])
    return found


def run(options: Namespace) -> bool:
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    found = survey(Timer(options.seconds), options.names)
    columns = ["irjit, ms", "eager, ms", "speedup"]
    table = Table(
        "operator", "lag", *columns, *(f"ten times: {c}" for c in columns), text_columns=2
    )
    verdicts = [verdict(*times) for times in found.values()]
    for (name, times), lag in zip(found.items(), verdicts):
        if lag or options.all or len(options.names) < len(CALLS):
            cells = [(number(ours), number(peer), ratio(peer / ours)) for ours, peer in times]
            table.add(name, lag, *cells[0], *cells[1])
    slow, growing = (sum(word in text for text in verdicts) for word in ("slow", "grows"))
    speedups = [peer / ours for times in found.values() for ours, peer in times]
    mean = statistics.geometric_mean(speedups) if speedups else math.nan
    print(f"\nOf {len(verdicts)} operators, {slow} are slow and {growing} grow too fast.")
    print(f"The geometric mean of the speedups is {ratio(mean)}.")
    return len(verdicts) == len(options.names)
