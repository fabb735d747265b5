"""Results as Markdown tables, on standard output and in docs/performance.md."""

import platform
import re
import shlex
import sys
from collections.abc import Callable, Iterable, Sequence
from importlib import metadata
from pathlib import Path

from bench.common.process import ROOT, Failure

PAGE = ROOT / "docs" / "performance.md"
MISSING = "–"


def number(value: float | None) -> str:
    if value is None:
        return MISSING
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def ratio(value: float | None) -> str:
    return MISSING if value is None else f"{value:.2f}×"


def report_failure(subject: str, failure: Exception) -> None:
    print(f"{subject}: FAILED: {failure}", file=sys.stderr)


class Table:
    """Prints each line as it is added, since a suite may run for an hour."""

    def __init__(self, *columns: str, title: str = "", text_columns: int = 1) -> None:
        self.text = ""
        if title:
            self.write(f"\n### {title}\n")
        self.add(*columns)
        self.add(*["---"] * text_columns, *["---:"] * (len(columns) - text_columns))

    def write(self, line: str) -> None:
        print(line, flush=True)
        self.text += f"{line}\n"

    def add(self, *cells: str) -> None:
        self.write(f"| {' | '.join(cells)} |")

    def fill(self, names: Iterable[str], measure: Callable[[str], Sequence[str]]) -> bool:
        """Adds a row for each name, goes on past failures, and returns whether there were none."""
        is_complete = True
        for name in names:
            try:
                self.add(name, *measure(name))
            except Failure as failure:
                report_failure(name, failure)
                is_complete = False
        return is_complete


def hardware() -> str:
    description = Path("/proc/cpuinfo").read_text()
    model = re.search(r"model name\s*: (.*)", description)
    extensions = [name for name in ("avx2", "avx512f", "avx512_vnni") if f" {name}" in description]
    name = model[1] if model else platform.machine()
    return f"{name} ({', '.join(extensions)})" if extensions else name


def update_docs(suite: str, results: str, packages: Iterable[str]) -> None:
    """Replaces the text between the suite's two markers, and says how it was measured."""
    marker = f"<!-- bench {suite} -->\n"
    parts = PAGE.read_text().split(marker)
    if len(parts) != 3:
        raise Failure(f"{PAGE} must have the line {marker.strip()} twice")
    command = shlex.join(["python", "-m", "bench", *sys.argv[1:]]).replace(" --update-docs", "")
    versions = ", ".join(f"{package} {metadata.version(package)}" for package in packages)
    versions = f" Versions: {versions}." if versions else ""
    parts[1] = f"Command: `{command}`. CPU: {hardware()}.{versions}\n\n{results}"
    PAGE.write_text(marker.join(parts))
