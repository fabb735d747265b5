"""Checks that `irc ops` lists the operators of operators.txt and all of Core ATen."""

import json
import subprocess
import sys
from pathlib import Path

import torch


def core_names():
    for schema in torch._C._jit_get_all_schemas():
        space, name = schema.name.split("::")
        if space == "aten" and hasattr(torch.ops.aten, name):
            overload = getattr(getattr(torch.ops.aten, name), schema.overload_name or "default")
            if torch.Tag.core in overload.tags:
                yield schema.name


def main():
    listing = subprocess.run([sys.argv[1], "ops", "--json"], check=True, capture_output=True).stdout
    ours = {entry["name"] for entry in json.loads(listing)}
    lines = (Path(__file__).resolve().parents[1] / "cases/operators.txt").read_text().splitlines()
    used, core = {line for line in lines if line.startswith("aten::")}, set(core_names())
    missing = [name for name in used | core if not {name, name.removesuffix("_")} & ours]
    print(f"{len(used)} operators in use and {len(core)} of Core ATen; missing:", *sorted(missing))
    return bool(missing) or not used or not core


if __name__ == "__main__":
    sys.exit(main())
