"""Call each case in one process with sizes and ints that change, and compare with eager PyTorch.

usage: resize.py FOLDER_OR_FILE... [--grad] [--verbose]

Each size that the inputs have is changed in turn, everywhere at once, and so is each int. That
leads the JIT to plans with symbolic sizes. Where PyTorch refuses the new sizes, so must irjit.
"""

import argparse
import math
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import torch
from check import as_array, difference, flatten, header

import irjit


def resized(value, old, new):
    if type(value) is int:
        return new if value == old else value
    if torch.is_tensor(value):
        for axis, size in enumerate(value.shape):
            if size == old:
                value = value.index_select(axis, torch.arange(new) % old)
                if value.is_floating_point() and new > old:
                    # Equal rows would make a matrix singular, and its results mere rounding.
                    added = value.narrow(axis, old, new - old)
                    added *= 0.5 + torch.rand_like(added) / 2
    return value


def variations(inputs):
    sizes = {size for value in inputs.values() if torch.is_tensor(value) for size in value.shape}
    sizes |= {value for value in inputs.values() if type(value) is int}
    yield "first sizes", inputs
    for old in sorted(size for size in sizes if 1 < size < 2000):
        for new in (old + 1, 1, 2 * old):
            yield f"{old} -> {new}", {name: resized(x, old, new) for name, x in inputs.items()}


def results_of(function, inputs, grads):
    """The flattened results and gradients, or the exception."""
    copies = {name: x.clone() if torch.is_tensor(x) else x for name, x in inputs.items()}
    sources = [copies[name].requires_grad_() for name in grads]
    try:
        outputs = flatten(function(*copies.values()))
        if sources:
            outputs += torch.autograd.grad(outputs[0].sum(), sources, materialize_grads=True)
    except Exception as error:
        return error
    return [as_array(value) for value in outputs]


def compare(got, want):
    if isinstance(want, Exception):
        return None if isinstance(got, irjit.Error) else f"PyTorch refuses it: {want}"
    if isinstance(got, Exception):
        return str(got)
    for index, (ours, theirs) in enumerate(zip(got, want, strict=True)):
        if problem := difference(np.asarray(ours), theirs):
            return f"result {index} {problem}"
    return None


def check(case, options):
    text = case.read_text()
    torch.manual_seed(0)
    pairs = [line.split(" = ", 1) for line in header(text, "input")]
    inputs = {name: eval(source, {"torch": torch, "math": math}) for name, source in pairs}
    grads = re.findall(r"\w+", " ".join(header(text, "grad"))) if options.grad else []
    eager = runpy.run_path(str(case))["main"]
    engine = irjit.Engine(cache_folder="")
    function = engine.load(case).function("main")
    problems = []
    for label, changed in variations(inputs):
        want = results_of(eager, changed, grads)
        if problem := compare(results_of(function, changed, grads), want):
            problems.append(f"{case.name}, {label}: {problem[:200]}")
    if options.verbose:
        print(case.name, engine.statistics, flush=True)
    return problems


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--grad", action="store_true")
    parser.add_argument("--verbose", action="store_true")
    options = parser.parse_args()
    torch.set_num_threads(1)
    cases = [c for p in options.paths for c in (sorted(p.rglob("*.py")) if p.is_dir() else [p])]
    failed = 0
    for case in cases:
        problems = [] if header(case.read_text(), "error") else check(case, options)
        failed += bool(problems)
        for problem in problems:
            print(problem, flush=True)
    print(f"{len(cases) - failed} passed, {failed} failed")
    return bool(failed or not cases)


if __name__ == "__main__":
    sys.exit(main())
