"""The measurements as tables and as a chart."""

import statistics
from dataclasses import dataclass
from pathlib import Path

from bench.common.tables import Table, number, ratio
from bench.inference.engines import Measurement
from bench.inference.groups import GROUPS, OURS, TORCH


@dataclass
class Row:
    """One workload on one thread count. An engine that failed or was wrong has no entry."""

    name: str
    threads: int
    engines: dict[str, Measurement]

    def speedup(self) -> float | None:
        """The fastest peer's time over ours."""
        peers = [found.median_ms for engine, found in self.engines.items() if engine != OURS]
        if not peers or OURS not in self.engines:
            return None
        return min(peers) / self.engines[OURS].median_ms

    def cells(self, engines: list[str], quantity: str) -> list[str]:
        found = [self.engines.get(engine) for engine in engines]
        return [number(getattr(entry, quantity) if entry else None) for entry in found]


def geomean(rows: list[Row]) -> str:
    speedups = [speedup for row in rows if (speedup := row.speedup()) is not None]
    return ratio(statistics.geometric_mean(speedups) if speedups else None)


def latency_table(rows: list[Row], engines: list[str]) -> Table:
    threads = rows[0].threads
    title = f"Milliseconds on {threads} thread{'s' * (threads > 1)}"
    table = Table("workload", *engines, "speedup", title=title)

    def add_summary(group: str, members: list[Row]) -> None:
        if len(members) > 1:
            table.add(f"**{group}**", *[""] * len(engines), f"**{geomean(members)}**")

    for group, names in GROUPS.items():
        members = [row for row in rows if row.name in names]
        for row in members:
            table.add(row.name, *row.cells(engines, "median_ms"), ratio(row.speedup()))
        add_summary(group, members)
    headline = GROUPS["whole models"] + GROUPS["single kernels"]
    add_summary("whole models and single kernels", [row for row in rows if row.name in headline])
    return table


def first_result_table(rows: list[Row], engines: list[str]) -> Table:
    title = "Milliseconds to the first result"
    table = Table("workload", f"{OURS}, cached", *engines, title=title)
    for row in rows:
        cached = row.cells([OURS], "cached_first_result_ms")
        table.add(row.name, *cached, *row.cells(engines, "first_result_ms"))
    return table


def memory_table(rows: list[Row], engines: list[str]) -> Table:
    # One process runs all of torch.compile's workloads, so its peak says nothing of any one.
    engines = [engine for engine in engines if engine != TORCH]
    table = Table("workload", *engines, title="Peak megabytes")
    for row in rows:
        table.add(row.name, *row.cells(engines, "peak_megabytes"))
    return table


def print_tables(rows: list[Row], engines: list[str]) -> str:
    """Returns what it prints."""
    counts = sorted({row.threads for row in rows}, reverse=True)
    by_threads = [[row for row in rows if row.threads == count] for count in counts]
    tables = [latency_table(members, engines) for members in by_threads]
    if models := [row for row in by_threads[0] if row.name in GROUPS["whole models"]]:
        tables += [first_result_table(models, engines), memory_table(models, engines)]
    return "".join(table.text for table in tables)


def draw_chart(rows: list[Row], path: Path) -> None:
    from matplotlib import pyplot

    threads = max(row.threads for row in rows)
    bars = {
        row.name: speedup
        for row in rows
        if row.threads == threads and row.name not in GROUPS["call overhead"]
        if (speedup := row.speedup()) is not None
    }
    pyplot.rcParams["svg.fonttype"] = "none"
    figure, axes = pyplot.subplots(figsize=(7, 1 + 0.25 * len(bars)), layout="constrained")
    colours = ["#2a6fb0" if speedup >= 1 else "#c2492f" for speedup in bars.values()]
    drawn = axes.barh(list(bars), list(bars.values()), color=colours)
    axes.bar_label(drawn, fmt="%.2f", padding=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel(f"the fastest peer's time over irjit's, threads: {threads}")
    figure.savefig(path, metadata={"Date": None})
