"""Holds irjit against PyTorch and ONNX Runtime on the unchanged files of catalog.py.

usage: check.py IRC FOLDER [NAME...]

A model passes if the JIT matches without interpreting a call, and if its object, run from C,
matches too. FOLDER keeps the saved files for the next run.
"""

import copy
import importlib
import os
import subprocess
import sys
import tempfile
import traceback
import warnings
from pathlib import Path

import irjit
import onnxruntime
import torch
from catalog import MODELS, OPERATORS
from torch.utils._pytree import tree_flatten_with_path, tree_leaves, tree_map_only

sys.path.append(str(Path(__file__).parents[1] / "ahead"))
from generic_host import CompiledModel  # noqa: E402

TOLERANCE = 1e-3  # of the largest magnitude in a result


def load_peer(path):
    if path.suffix == ".pt":
        return torch.jit.load(path)
    if path.suffix == ".pt2":
        return torch.export.load(path).module()
    session = onnxruntime.InferenceSession(path)
    return lambda **inputs: session.run(
        None, tree_map_only(torch.Tensor, torch.Tensor.numpy, inputs)
    )


def by_path(arguments):
    """As in {"data.positions": tensor}."""
    return {
        ".".join(str(getattr(key, "key", getattr(key, "idx", ""))) for key in keys): leaf
        for keys, leaf in tree_flatten_with_path(arguments)[0]
    }


def compare(got, wanted):
    if isinstance(got, dict):
        wanted = {key: wanted[key] for key in got}
    ours, theirs = ([x for x in tree_leaves(tree) if x is not None] for tree in (got, wanted))
    for number, pair in enumerate(zip(ours, theirs, strict=True)):
        result, reference = (torch.as_tensor(x).detach() for x in pair)
        largest = float(reference.nan_to_num(0, 0, 0).abs().max()) if reference.numel() else 0
        torch.testing.assert_close(
            result,
            reference,
            rtol=0,
            atol=TOLERANCE * largest * reference.is_floating_point(),
            equal_nan=True,
            msg=lambda text, number=number: f"result {number}: {text}",
        )


def check_jit(irc, path, calls, shapes):
    engine = irjit.Engine(threads=1)
    ours, theirs = engine.load(path), load_peer(path)
    for arguments in calls:
        compare(ours(**copy.deepcopy(arguments)), theirs(**copy.deepcopy(arguments)))
    assert not engine.statistics.interpreted_calls, engine.statistics.interpreted_reason


def check_object(irc, path, calls, shapes):
    with tempfile.TemporaryDirectory() as folder:
        options = [word for shape in shapes.split() for word in ("--shape", shape)]
        command = [irc, "compile", path, "-o", Path(folder, "net.o"), *options]
        done = subprocess.run(command, capture_output=True, text=True)
        assert not done.returncode, done.stderr
        for arguments in calls:
            inputs = tree_map_only(torch.Tensor, torch.Tensor.numpy, by_path(arguments))
            wanted = load_peer(path)(**copy.deepcopy(arguments))
            compare(CompiledModel(Path(folder)).run(inputs), wanted)


def check(irc, folder, name):
    record = folder / f"{name}.calls"
    if not record.exists():
        torch.manual_seed(0)
        path, calls, shapes = MODELS[name](folder / name)
        torch.save((Path(path).name, calls, shapes), record)
    file, calls, shapes = torch.load(record)
    importlib.import_module(OPERATORS.get(name, "torch"))
    passed = True
    for step in (check_jit, check_object):
        try:
            step(irc, folder / file, calls, shapes)
            print(f"{name}: {step.__name__} passes", flush=True)
        except Exception as error:
            print(f"{name}: {step.__name__} FAILS: {str(error)[:1500]}", flush=True)
            passed = False
    return passed


def passes_alone(irc, folder, name):
    """Packages change PyTorch's settings, so each model has a process of its own."""
    if os.fork():
        return not os.wait()[1]
    try:
        os._exit(not check(irc, folder, name))
    except Exception:
        traceback.print_exc()
        os._exit(1)


def main(irc, folder, *names):
    warnings.simplefilter("ignore")
    Path(folder).mkdir(parents=True, exist_ok=True)
    results = [passes_alone(Path(irc).absolute(), Path(folder), name) for name in names or MODELS]
    print(f"{sum(results)} passed, {results.count(False)} failed")
    return not all(results)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
