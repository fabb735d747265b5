"""Runs the functions of scripts.py down each of their paths, and compares with eager PyTorch.

usage: against_torch.py IRC [NAME...]
"""

import inspect
import re
import sys
import tempfile
from pathlib import Path

import numpy as np
import scripts
import torch
from generic_host import CompiledModel, Failure, execute

import irjit

SOURCE = Path(scripts.__file__)
INPUTS = ([1.0, 2.0, 3.0], [-1.0, -2.0, -3.0], [-1.0, 2.0, 0.5])


def outcome(function, *arguments):
    """The results as a list, or the exception."""
    try:
        result = function(*arguments)
    except (RuntimeError, Failure) as error:
        return error
    return list(result) if isinstance(result, (tuple, list)) else [result]


def assert_same(got, wanted):
    assert isinstance(got, Exception) == isinstance(wanted, Exception), f"{got}, not {wanted}"
    for ours, theirs in [] if isinstance(got, Exception) else zip(got, wanted, strict=True):
        assert type(ours) is type(theirs), f"{ours!r}, not {theirs!r}"
        if torch.is_tensor(ours):
            tolerance = 1e-5 if ours.is_floating_point() else 0
            torch.testing.assert_close(ours, theirs, rtol=tolerance, atol=tolerance)
            assert ours.requires_grad == theirs.requires_grad, f"{ours!r}, not {theirs!r}"
        else:
            assert ours == theirs, f"{ours!r}, not {theirs!r}"


def load(name):
    engine = irjit.Engine(cache_folder="")
    return engine, engine.load(SOURCE).function(name)


def check_jit(name):
    engine, function = load(name)
    interpreted = 0
    for numbers in INPUTS:
        ours, theirs = torch.tensor(numbers), torch.tensor(numbers)
        before = engine.statistics.interpreted_calls
        got = outcome(function, ours)
        interpreted += isinstance(got, list) and engine.statistics.interpreted_calls > before
        assert_same(got, outcome(getattr(scripts, name), theirs))
        assert_same([ours], [theirs])
    most = len(INPUTS) - 1 if name.startswith("checked_") else 0
    assert interpreted <= most, "it was interpreted"


def as_result(array, wanted):
    """An object gives a number as the widest kind that it can have, but with the same value."""
    if torch.is_tensor(wanted):
        return torch.from_numpy(array)
    return wanted if array.item() == wanted else array.item()


def check_object(name, irc, folder):
    execute(
        [irc, "compile", SOURCE, f"--function={name}", "--shape=x=f32[3]", "-o", "net.o"], folder
    )
    model = CompiledModel(folder)
    failed_checks = 0
    for numbers in INPUTS:
        wanted = outcome(getattr(scripts, name), torch.tensor(numbers))
        got = outcome(model.run, {"x": np.array(numbers, np.float32)})
        if isinstance(got, Exception):
            assert re.search(rf"{SOURCE.name}:\d+", str(got)), got
            failed_checks += not isinstance(wanted, Exception)
            assert isinstance(wanted, Exception) or name.startswith("checked_"), got
        else:
            assert not isinstance(wanted, Exception), f"it did not fail with {wanted}"
            assert_same([as_result(*pair) for pair in zip(got, wanted, strict=True)], wanted)
    assert failed_checks < len(INPUTS), "it fails on every path"


def gradients_of(function, numbers):
    """The results, and two orders of gradients of each one that has any."""
    leaves = [torch.tensor([0.5, 1.5, 2.5], requires_grad=True) for _ in range(2)]
    found = list(function(torch.tensor(numbers), *leaves))
    for _ in range(2):
        for result in [y for y in found if y is not None and y.requires_grad]:
            found += torch.autograd.grad(result.sum(), leaves, allow_unused=True, create_graph=True)
    return [y if y is None else y.detach() for y in found]


def check_tape(name):
    engine, function = load(name)
    for numbers in INPUTS:
        assert_same(gradients_of(function, numbers), gradients_of(getattr(scripts, name), numbers))
    assert engine.statistics.interpreted_calls == 0, "it was interpreted"


def main():
    irc = Path(sys.argv[1]).resolve()
    functions = dict(inspect.getmembers(scripts, inspect.isfunction))
    names = sys.argv[2:] or [name for name in functions if name != "leaves"]
    failed = 0
    for name in names:
        try:
            if len(inspect.signature(functions[name]).parameters) > 1:
                check_tape(name)
                continue
            check_jit(name)
            with tempfile.TemporaryDirectory() as folder:
                check_object(name, irc, Path(folder))
        except (AssertionError, Failure, ValueError) as error:
            print(f"{name}: {error}", flush=True)
            failed += 1
    print(f"{len(names) - failed} passed, {failed} failed")
    return failed > 0


if __name__ == "__main__":
    sys.exit(main())
