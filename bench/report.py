"""Measurements as Markdown tables and as a chart."""

import platform
import re
import statistics
from dataclasses import dataclass, field
from pathlib import Path

from suite import GROUPS

OURS = "irjit"
TORCH = "torch.compile"


@dataclass
class Measurement:
    median_ms: float
    compile_ms: float
    peak_megabytes: float
    warm_compile_ms: float = 0


@dataclass
class Row:
    """One workload on one thread count. An engine that failed or was wrong has no entry."""

    name: str
    threads: int
    engines: dict[str, Measurement] = field(default_factory=dict)

    def speedup(self) -> float | None:
        """The fastest peer's time over ours."""
        peers = [found.median_ms for engine, found in self.engines.items() if engine != OURS]
        if not peers or OURS not in self.engines:
            return None
        return min(peers) / self.engines[OURS].median_ms

    def cells(self, engines: list[str], quantity: str) -> list[str]:
        found = [self.engines.get(engine) for engine in engines]
        return [number(getattr(entry, quantity)) if entry else "–" for entry in found]


def number(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def ratio(value: float | None) -> str:
    return "" if value is None else f"{value:.2f}×"


def geomean(rows: list[Row]) -> str:
    speedups = [speedup for row in rows if (speedup := row.speedup()) is not None]
    return ratio(statistics.geometric_mean(speedups) if speedups else None)


def table(title: str, lines: list[list[str]]) -> str:
    ruled = [lines[0], ["---"] + ["---:"] * (len(lines[0]) - 1), *lines[1:]]
    return f"### {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in ruled)


def latency_table(rows: list[Row], engines: list[str]) -> str:
    lines = [["workload", *engines, "speedup"]]

    def add_summary(title: str, members: list[Row]) -> None:
        if len(members) > 1:
            lines.append([f"**{title}**", *[""] * len(engines), f"**{geomean(members)}**"])

    for title, names in GROUPS.items():
        members = [row for row in rows if row.name in names]
        for row in members:
            lines.append([row.name, *row.cells(engines, "median_ms"), ratio(row.speedup())])
        add_summary(title, members)
    headline = GROUPS["whole models"] + GROUPS["single kernels"]
    add_summary("whole models and single kernels", [row for row in rows if row.name in headline])
    threads = rows[0].threads
    return table(f"Milliseconds on {threads} thread{'s' * (threads > 1)}", lines)


def resource_table(rows: list[Row], engines: list[str]) -> str:
    models = [row for row in rows if row.name in GROUPS["whole models"]]
    if not models:
        return ""
    starts = [["workload", f"{OURS}, cached", *engines]] + [
        [row.name, *row.cells([OURS], "warm_compile_ms"), *row.cells(engines, "compile_ms")]
        for row in models
    ]
    # One process runs all of torch.compile's workloads, so its peak says nothing of any one.
    engines = [engine for engine in engines if engine != TORCH]
    memory = [["workload", *engines]]
    memory += [[row.name, *row.cells(engines, "peak_megabytes")] for row in models]
    tables = table("Milliseconds to the first result", starts), table("Peak megabytes", memory)
    return "\n".join(tables)


def hardware() -> str:
    description = Path("/proc/cpuinfo").read_text()
    model = re.search(r"model name\s*: (.*)", description)
    extensions = [name for name in ("avx2", "avx512f", "avx512_vnni") if f" {name}" in description]
    return f"Measured on: {', '.join([model[1] if model else platform.machine(), *extensions])}.\n"


def markdown(rows: list[Row], engines: list[str]) -> str:
    counts = sorted({row.threads for row in rows}, reverse=True)
    by_threads = [[row for row in rows if row.threads == count] for count in counts]
    tables = [latency_table(members, engines) for members in by_threads]
    return "\n".join([hardware(), *tables, resource_table(by_threads[0], engines)])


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


def update_page(page: Path, rows: list[Row], engines: list[str]) -> None:
    """Rewrites what lies between the page's two markers, and the chart beside it."""
    marker = "<!-- results -->\n"
    before, _, after = page.read_text().split(marker)
    chart = page.with_suffix(".svg")
    draw_chart(rows, chart)
    results = f"![Speedup over the fastest peer]({chart.name})\n\n{markdown(rows, engines)}"
    page.write_text(marker.join([before, results, after]))
