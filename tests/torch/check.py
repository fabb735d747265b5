"""Saves modules in each of PyTorch's forms, runs them with irc, and compares with eager PyTorch.

A script case (see tests/cases) is checked as the IR text and the archive that TorchScript makes.
"""

import argparse
import math
import os
import re
import runpy
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import torch
from modules import CASES, Case

sys.path.append(str(Path(__file__).parents[1] / "ahead"))
from generic_host import CompiledModel, Failure, type_text  # noqa: E402

compare = runpy.run_path(str(Path(__file__).parents[1] / "cases" / "check.py"))
HAS_TORCHSCRIPT = hasattr(torch.jit, "script")
SKIPPED = 77


def flatten(value):
    if isinstance(value, (tuple, list, dict)):
        items = value.values() if isinstance(value, dict) else value
        return [leaf for item in items for leaf in flatten(item)]
    return [value]


def copied(inputs):
    return {name: v.clone() if torch.is_tensor(v) else v for name, v in inputs.items()}


def save(case, form, folder):
    example = tuple(copied(case.inputs).values())
    if form in ("export", "core"):
        program = torch.export.export(case.module, example, dynamic_shapes=case.dynamic)
        torch.export.save(
            program.run_decompositions() if form == "core" else program, folder / "m.pt2"
        )
        return folder / "m.pt2"
    if form == "trace":
        scripted = torch.jit.trace(case.module, example, check_trace=False)
    else:
        scripted = torch.jit.script(case.module)
    if form == "ir":
        (folder / "m.ir").write_text(str(scripted.inlined_graph))
        return folder / "m.ir"
    torch.jit.save(
        torch.jit.freeze(scripted) if form == "freeze" else scripted, str(folder / "m.pt")
    )
    return folder / "m.pt"


def eager_results(case, inputs):
    inputs = copied(inputs)
    leaves = [
        inputs[name].requires_grad_() if name in inputs else case.module.get_parameter(name)
        for name in case.gradients
    ]
    outputs = flatten(case.module(*inputs.values()))
    found = torch.autograd.grad(outputs[0].sum(), leaves, materialize_grads=True) if leaves else ()
    names = [f"output_{k}" for k in range(len(outputs))] + [f"grad_{n}" for n in case.gradients]
    return {name: compare["as_array"](value) for name, value in zip(names, [*outputs, *found])}


def run_irc(command):
    run = subprocess.run(command, capture_output=True, text=True, timeout=120)
    if run.returncode:
        raise Failure(f"exit {run.returncode}: {run.stderr.strip()[:700]}")


def run_now(options, path, inputs, gradients, names):
    folder = path.parent
    command = [options.irc, "run", path, "--output-dir", folder, *gradients]
    for name, value in inputs.items():
        if torch.is_tensor(value):
            np.save(folder / f"in_{name}.npy", value.numpy())
        given = folder / f"in_{name}.npy" if torch.is_tensor(value) else str(value).lower()
        command += ["--input", f"{name}={given}"]
    run_irc(command + ["--interpret"] * options.interpret)
    return [np.load(folder / f"{name}.npy") for name in names]


def run_ahead(options, path, inputs, gradients):
    arrays = {name: value.numpy() for name, value in inputs.items()}
    shapes = [f"--shape={name}={type_text(array)}" for name, array in arrays.items()]
    output = ["-o", path.with_name("net.o")]
    run_irc([options.irc, "compile", path, *output, *gradients, *shapes * (path.suffix == ".pt")])
    return CompiledModel(path.parent).run(arrays)


def check(options, build, form, folder):
    torch.manual_seed(0)
    case = build()
    if isinstance(case.module, torch.nn.Module):
        case.module.eval()
    path = save(case, form, folder)
    inputs = case.other_inputs or case.inputs
    wanted = eager_results(case, inputs)
    gradients = ["--grad", ",".join(case.gradients)] if case.gradients else []
    runs = {"run": run_now(options, path, inputs, gradients, wanted)}
    if case.ahead and form in ("trace", "export") and not options.interpret:
        runs["compile"] = run_ahead(options, path, inputs, gradients)
    for how, results in runs.items():
        for (name, want), got in zip(wanted.items(), results, strict=True):
            if problem := compare["difference"](got, want, case.widest):
                raise Failure(f"irc {how}: {name} {problem}")


def script_case(path):
    def build():
        lines = [line.split(" = ", 1) for line in compare["header"](path.read_text(), "input")]
        inputs = {name: eval(text, {"torch": torch, "math": math}) for name, text in lines}
        sys.path.append(str(path.parent))
        widest = compare["widest_float"](path.read_text())
        return Case(__import__(path.stem).main, inputs, "ir script", widest=widest)

    build.__name__ = path.stem
    return build


def is_scriptable(build):
    try:
        torch.jit.script(build().module)
    except (RuntimeError, torch.jit.frontend.FrontendError):
        return False
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("irc", type=Path)
    parser.add_argument(
        "folders", nargs="*", type=Path, help="of script cases, in place of modules"
    )
    parser.add_argument("--only", default="", help="a pattern for a part of the case's name")
    parser.add_argument("--interpret", action="store_true")
    options = parser.parse_args()
    os.environ["IRJIT_CACHE_DIR"] = ""
    warnings.simplefilter("ignore")
    if options.folders and not HAS_TORCHSCRIPT:
        print("skipped: this PyTorch has no torch.jit.script")
        return SKIPPED
    paths = [path for folder in options.folders for path in sorted(folder.glob("*.py"))]
    scripts = [script_case(path) for path in paths if "\n# error " not in path.read_text()]
    builders = [build for build in scripts or CASES if re.search(options.only, build.__name__)]
    passed = failed = 0
    for build in filter(is_scriptable, builders) if scripts else builders:
        for form in build().forms.split():
            if form not in ("export", "core") and not HAS_TORCHSCRIPT:
                print(f"{build.__name__} as {form}: skipped, for lack of TorchScript")
                continue
            with tempfile.TemporaryDirectory() as folder:
                try:
                    check(options, build, form, Path(folder))
                    passed += 1
                except Failure as failure:
                    print(f"{build.__name__} as {form}: {failure}", flush=True)
                    failed += 1
    print(f"{passed} passed, {failed} failed")
    return bool(failed or not passed)


if __name__ == "__main__":
    sys.exit(main())
