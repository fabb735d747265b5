"""Fails if the host's memory grows by more than a tenth between a mark and the end.

It counts anonymous pages alone: the system may drop those of files, which would hide a leak."""

import itertools
import statistics
import tempfile
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path

import torch

from bench.common.process import resident_megabytes
from bench.common.tables import Table
from bench.soak.host import Host

ROWS_TO_MARK = 5


def add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--minutes", type=float, default=30, help="how long to run; by default, 30")
    add("--mark", type=float, default=5, help="the minute to compare the end with; by default, 5")
    add("--threads", type=int, default=2, help="by default, 2")


def run(options: Namespace) -> bool:
    torch.set_num_threads(1)
    period = options.mark / ROWS_TO_MARK
    medians: list[float] = []
    with tempfile.TemporaryDirectory() as folder:
        host = Host(Path(folder), options.threads)
        print(f"Before the first call: {resident_megabytes('RssAnon'):.0f} MB\n")
        table = Table("minute", "rounds", "compilations", "median, MB", "most, MB")
        start, numbers = time.monotonic(), itertools.count(1)
        for row in range(1, max(ROWS_TO_MARK, round(options.minutes / period)) + 1):
            samples: list[float] = []
            while not samples or time.monotonic() - start < 60 * period * row:
                host.round(number := next(numbers))
                samples.append(resident_megabytes("RssAnon"))
            medians.append(statistics.median(samples))
            figures = number, host.engine.statistics.compilations, medians[-1], max(samples)
            table.add(f"{period * row:.1f}", *(f"{figure:.0f}" for figure in figures))
    at_mark, at_end = medians[ROWS_TO_MARK - 1], medians[-1]
    growth = at_end / at_mark - 1
    print(f"\n{at_mark:.0f} MB at the mark, and {at_end:.0f} MB at the end: {growth:+.1%}")
    return growth <= 0.1
