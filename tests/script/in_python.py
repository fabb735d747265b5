"""Runs the checks under programs/ in Python, so that what they assert is what Python does."""

import runpy
from pathlib import Path

import torch

count = 0
for path in sorted(Path(__file__).with_name("programs").glob("*.py")):
    for name, check in runpy.run_path(str(path), run_name=path.stem).items():
        if name.startswith("check_"):
            arguments = [torch.tensor([[1.0, -2.0, 3.0], [4.0, 5.0, -6.0]]), 3, 0.5]
            check(*arguments[: check.__code__.co_argcount])
            count += 1
assert count > 0
print(f"{count} checks hold")
