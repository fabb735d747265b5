"""Run script cases through irc and compare with eager PyTorch.

usage: check.py IRC FOLDER_OR_FILE... [--interpret] [--no-grad]

A case is a Python file with a function `main` and these header comments:
  # input NAME = EXPRESSION   one for each parameter, in order
  # grad NAME, NAME           also compare the gradients of the first float output's sum
  # error LINE                irc must exit 1 and point to this line
  # precision f32             its f64 results, such as Python floats, were computed in f32
--no-grad leaves out gradients and the cases that use autograd.
"""

import argparse
import math
import os
import re
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch

TOLERANCES = {2: (1e-2, 1e-2), 4: (1e-4, 1e-5), 8: (1e-9, 1e-11)}


def header(text, key):
    return re.findall(rf"^# {key} (.*)$", text, re.M)


def widest_float(text):
    return 4 if header(text, "precision") == ["f32"] else 8


def flatten(value):
    if isinstance(value, (tuple, list)):
        return [leaf for item in value for leaf in flatten(item)]
    return [value]


def as_array(value):
    return value.detach().numpy() if torch.is_tensor(value) else np.array(value)


def expected_results(case, inputs, grads):
    for name in grads:
        inputs[name].requires_grad_()
    outputs = flatten(runpy.run_path(str(case))["main"](*inputs.values()))
    results = {f"output_{k}": as_array(value) for k, value in enumerate(outputs)}
    if grads:
        first = next(y for y in outputs if torch.is_tensor(y) and y.is_floating_point())
        found = torch.autograd.grad(first.sum(), [inputs[n] for n in grads], materialize_grads=True)
        results |= {f"grad_{name}": as_array(value) for name, value in zip(grads, found)}
    return results


def difference(got, want, widest=8):
    """`widest` is the size in bytes of the widest float that the case computes in."""
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"is {got.dtype}{list(got.shape)}, not {want.dtype}{list(want.shape)}"
    if want.dtype.kind == "f":
        rtol, atol = TOLERANCES[min(want.itemsize, widest)]
        wrong = ~np.isclose(got, want, rtol, atol, equal_nan=True)
    else:
        wrong = got != want
    return (
        f"differs in {wrong.sum()} places, first {got[wrong][0]} for {want[wrong][0]}"
        if wrong.any()
        else None
    )


def check(case, options, folder):
    """Return what is wrong, or None."""
    text = case.read_text()
    torch.manual_seed(0)
    inputs = {}
    command = [options.irc, "run", case, "--function", "main", "--output-dir", folder]
    for line in header(text, "input"):
        name, expression = line.split(" = ", 1)
        value = inputs[name] = eval(expression, {"torch": torch, "math": math})
        if torch.is_tensor(value):
            np.save(folder / f"in_{name}.npy", value.numpy())
            command += ["--input", f"{name}={folder}/in_{name}.npy"]
        else:
            command += ["--input", f"{name}={str(value).lower()}"]
    grads = [] if options.no_grad else re.findall(r"\w+", " ".join(header(text, "grad")))
    command += ["--grad", ",".join(grads)] if grads else []
    command += ["--interpret"] if options.interpret else []
    try:
        run = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=60)
    except subprocess.TimeoutExpired:
        return "no answer in 60 s"
    said = f"exit {run.returncode}: {run.stderr.strip()[:200]}"
    for line in header(text, "error"):
        pointed = run.returncode == 1 and f"{case.name}:{line}:" in run.stderr
        return None if pointed else f"wanted an error at line {line}, got {said}"
    if run.returncode:
        return said
    widest = widest_float(text)
    for name, want in expected_results(case, inputs, grads).items():
        path = folder / f"{name}.npy"
        if problem := difference(np.load(path), want, widest) if path.exists() else "is missing":
            return f"{name} {problem}"
    return None


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("irc")
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--interpret", action="store_true")
    parser.add_argument("--no-grad", action="store_true")
    options = parser.parse_args()
    os.environ["IRJIT_CACHE_DIR"] = ""
    cases = [c for p in options.paths for c in (sorted(p.rglob("*.py")) if p.is_dir() else [p])]
    if options.no_grad:
        cases = [c for c in cases if not re.search(r"autograd|\.backward\(", c.read_text())]
    failed = 0
    for case in cases:
        with tempfile.TemporaryDirectory() as folder:
            if problem := check(case, options, Path(folder)):
                print(f"{case.name}: {problem}")
                failed += 1
    print(f"{len(cases) - failed} passed, {failed} failed")
    return bool(failed or not cases)


if __name__ == "__main__":
    sys.exit(main())
