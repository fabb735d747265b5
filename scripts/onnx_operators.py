"""Rewrites the tables that end docs/onnx.md from the registry, or with --check compares them."""

import argparse
import itertools
import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

PAGE = Path(__file__).resolve().parent.parent / "docs" / "onnx.md"
MARK = "<!-- scripts/onnx_operators.py writes the rest of this page. -->\n"
DOMAINS = {"onnx": "default domain", "onnx_ml": "ai.onnx.ml", "microsoft": "com.microsoft"}


def label(name: str, versions: set[int]) -> str:
    return name if versions == {1} else f"{name} ({', '.join(map(str, sorted(versions)))})"


def table(operators: list[dict[str, Any]], namespace: str) -> str:
    versions = defaultdict(set)
    for operator in operators:
        space, name = operator["name"].split("::")
        if space == namespace:
            versions[name].add(operator.get("since_version", 1))
    rows = [f"| | {DOMAINS[namespace]}: {len(versions)} operators |", "| --- | --- |"]
    for letter, names in itertools.groupby(sorted(versions, key=str.lower), lambda name: name[0]):
        rows.append(f"| {letter} | {', '.join(label(name, versions[name]) for name in names)} |")
    return "".join(f"{row}\n" for row in ["", *rows])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("irc")
    parser.add_argument("--check", action="store_true")
    options = parser.parse_args()
    operators = json.loads(subprocess.check_output([options.irc, "ops", "--json"]))
    old = PAGE.read_text()
    new = old.partition(MARK)[0] + MARK + "".join(table(operators, space) for space in DOMAINS)
    if not options.check:
        PAGE.write_text(new)
    elif new != old:
        print(f"{PAGE} is out of date: run {sys.argv[0]} {options.irc}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
