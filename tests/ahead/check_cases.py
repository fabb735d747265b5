"""Compiles script cases ahead of time, runs each from a C host, and compares with eager PyTorch.

Tensors get fixed shapes. Numbers are run-time arguments, unless irc asks for their values.
"""

import argparse
import math
import re
import runpy
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from generic_host import CompiledModel, Failure, execute, type_text
from toolchains import TOOLCHAINS

TOLERANCES = {2: (1e-2, 1e-2), 4: (1e-4, 1e-5), 8: (1e-9, 1e-11)}


def header_lines(case, key):
    return re.findall(rf"^# {key} (.*)$", case.read_text(), re.M)


def flatten(value):
    if isinstance(value, (tuple, list)):
        return [leaf for item in value for leaf in flatten(item)]
    return [value]


def to_numpy(value):
    return value.detach().numpy().copy() if torch.is_tensor(value) else value


def eager_results(case, inputs, gradients):
    for name in gradients:
        inputs[name].requires_grad_()
    results = flatten(runpy.run_path(str(case))["main"](*inputs.values()))
    if gradients:
        leaves = [inputs[name] for name in gradients]
        results += torch.autograd.grad(results[0].sum(), leaves, materialize_grads=True)
    return [np.asarray(to_numpy(result)) for result in results]


def compile_case(command, inputs, folder):
    """Returns the names of the numbers that had to be given."""
    given = []
    while True:
        values = [f"--input={name}={str(inputs[name]).lower()}" for name in given]
        try:
            execute(command + values, folder)
            return given
        except Failure as failure:
            note = str(failure).partition("without a value for")[2]
            wanted = [name for name in re.findall(r"'(\w+)'", note) if name not in given]
            if not wanted:
                raise
            given += wanted


def compare(index, actual, expected, widest=8):
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        raise Failure(f"output {index} is {type_text(actual)}, not {type_text(expected)}")
    tolerances = (
        TOLERANCES[min(expected.itemsize, widest)] if expected.dtype.kind == "f" else (0, 0)
    )
    wrong = ~np.isclose(actual, expected, *tolerances, equal_nan=True)
    if wrong.any():
        raise Failure(f"output {index} has {actual[wrong][0]} for {expected[wrong][0]}")


def check(case, options, folder):
    torch.manual_seed(0)
    inputs = {}
    for line in header_lines(case, "input"):
        name, expression = line.split(" = ", 1)
        inputs[name] = eval(expression, {"torch": torch, "math": math})
    arrays = {name: to_numpy(value) for name, value in inputs.items()}
    gradients = re.findall(r"\w+", " ".join(header_lines(case, "grad")))
    command = [options.irc.resolve(), "compile", case.resolve(), "--function=main", "-o", "net.o"]
    for name, value in arrays.items():
        kind = type_text(value) if isinstance(value, np.ndarray) else type(value).__name__
        command.append(f"--shape={name}={kind}")
    command += [f"--grad={','.join(gradients)}"] if gradients else []
    command += [f"--cpu={options.cpu}"] if options.cpu else []
    command += TOOLCHAINS[options.on].options()
    given = compile_case(command, inputs, folder)
    model = CompiledModel(folder, TOOLCHAINS[options.on])
    actual = model.run(arrays)
    for index, pair in enumerate(zip(actual, eager_results(case, inputs, gradients), strict=True)):
        compare(index, *pair, 4 if "f32" in header_lines(case, "precision") else 8)
    if given:
        print(f"{case.name}: matches, given {', '.join(given)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("irc", type=Path)
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--cpu")
    parser.add_argument("--on", choices=TOOLCHAINS, default="native")
    options = parser.parse_args()
    cases = [case for path in options.paths for case in sorted(path.rglob("*.py")) or [path]]
    cases = [case for case in cases if not header_lines(case, "error")]
    failed = 0
    for case in cases:
        with tempfile.TemporaryDirectory() as folder:
            try:
                check(case, options, Path(folder))
            except Failure as failure:
                print(f"{case.name}: {failure}", flush=True)
                failed += 1
    print(f"{len(cases) - failed} of {len(cases)} compile ahead and match")
    return failed > 0 or not cases


if __name__ == "__main__":
    sys.exit(main())
