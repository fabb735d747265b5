"""Timing calls on a machine whose speed drifts."""

import statistics
import time
from collections.abc import Callable, Sequence


def median_milliseconds(call: Callable[[], object], seconds: float) -> float:
    """The first third of the calls only warm the caches and threads."""
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(times) < 6 or time.perf_counter() < deadline:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times[len(times) // 3 :])


def best_of_rounds(timers: Sequence[Callable[[], float]], rounds: int) -> list[float]:
    """Each timer's lowest time. They take turns, so that a slow spell cannot single one out."""
    times = [[timer() for timer in timers] for _ in range(rounds)]
    return [min(column) for column in zip(*times)]
