"""Compiled objects beside the JIT, on one thread: ahead.py IRC FOLDER [NAME..]

Each model is compiled with fixed and with symbolic sizes, linked by `cc host.c net.o -lm`, and
checked against PyTorch, the symbolic one at a second size too. The three are then timed in turn.
FOLDER keeps the exports.
"""

import argparse
import json
import shlex
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from suite import TOLERANCE, Workload, load_outputs

ROOT = Path(__file__).resolve().parent.parent
sys.path.append(str(ROOT / "tests" / "ahead"))

from generic_host import CompiledModel, execute, type_text  # noqa: E402

POTENTIAL = ROOT / "examples" / "fortran_forces" / "potential.py"


@dataclass
class Case:
    symbols: dict[str, dict[int, str]]  # by the first word of an input's name
    other_sizes: dict[str, int]

    def symbols_of(self, name: str) -> dict[int, str]:
        return self.symbols.get(name.split("_")[0], {})


TOKENS = {0: "batch", 1: "length"}
CASES = {
    "small_mlp": Case({"x": {0: "batch"}}, {"batch": 5}),
    "resnet18": Case({"image": {0: "batch"}}, {"batch": 2}),
    "minilm": Case({"tokens": TOKENS, "mask": TOKENS}, {"batch": 3, "length": 37}),
    "gpt2_decode": Case({"keys": {2: "past"}, "values": {2: "past"}}, {"past": 9}),
    "forces": Case({"positions": {0: "points"}}, {"points": 77}),
}


def export(name: str, folder: Path) -> None:
    import runpy

    import torch
    from export import save_arrays
    from workloads import build

    case = CASES[name]
    model: Any
    if name == "forces":
        model = runpy.run_path(str(POTENTIAL))["main"]
        inputs = {"positions": build("lennard_jones")[1]["points"].double()}
    else:
        model, inputs = build(name)
    other = dict(inputs)
    for key in inputs:
        for axis, symbol in case.symbols_of(key).items():
            positions = torch.arange(case.other_sizes[symbol]) % other[key].size(axis)
            other[key] = other[key].index_select(axis, positions)
    for place, given in (("other", other), ("timed", inputs)):
        result = model(*given.values())
        results = result if isinstance(result, tuple) else (result,)
        save_arrays(folder / place / "inputs", given)
        save_arrays(folder / place / "expected", {f"output_{i}": x for i, x in enumerate(results)})
    if name != "forces":
        axes = {key: case.symbols_of(key) for key in inputs}
        arguments = tuple(inputs.values())
        path = folder / "model.onnx"
        torch.onnx.export(
            model,
            arguments,
            path,
            input_names=list(inputs),
            dynamic_axes=axes,
            opset_version=18,
            dynamo=False,
        )


def check(model: CompiledModel, workload: Workload) -> float:
    error = workload.error(
        model.run({key: np.load(path) for key, path in workload.inputs().items()})
    )
    if error > TOLERANCE:
        raise SystemExit(f"{workload.folder}: the error is {error:.2g}")
    return error


def compile_model(irc: Path, path: Path, shapes: list[str], folder: Path) -> CompiledModel:
    folder.mkdir()
    execute([irc, "compile", path, "-o", "net.o", *shapes], folder)
    return CompiledModel(folder)


def measure(name: str, options: argparse.Namespace, scratch: Path) -> None:
    folder = options.folder.resolve() / name
    path = POTENTIAL if name == "forces" else folder / "model.onnx"
    if not (path.exists() and load_outputs(folder / "timed" / "expected")):
        export(name, folder)
    irc, timed = options.irc.resolve(), Workload(folder / "timed")
    arrays = {key: np.load(file) for key, file in timed.inputs().items()}
    shapes = [f"--shape={key}={type_text(x)}" for key, x in arrays.items()]
    fixed = compile_model(irc, path, shapes, scratch / "fixed")
    shapes = [f"--shape={k}={type_text(x, CASES[name].symbols_of(k))}" for k, x in arrays.items()]
    symbolic = compile_model(irc, path, shapes, scratch / "symbolic")
    error = max(
        check(fixed, timed), check(symbolic, Workload(folder / "other")), check(symbolic, timed)
    )

    wrapper = shlex.split(options.wrapper)
    command = [irc, "bench", path, "--threads=1", "--json", f"--seconds={options.seconds}"]
    command += [f"--input={key}={file}" for key, file in timed.inputs().items()]
    execute([*command, "--seconds=0.01"], scratch)  # fills the cache of compiled code
    rounds = [
        (
            json.loads(execute([*wrapper, *command], scratch))["median_ms"],
            1e3 * fixed.median_seconds(options.seconds, wrapper),
            1e3 * symbolic.median_seconds(options.seconds, wrapper),
        )
        for _ in range(options.rounds)
    ]
    jit_ms, fixed_ms, symbolic_ms = np.min(rounds, axis=0)
    print(
        f"| {name} | {jit_ms:.4g} | {fixed_ms:.4g} | {fixed_ms / jit_ms:.2f} "
        f"| {symbolic_ms / fixed_ms:.2f} | {fixed.code_bytes() / 1000:.1f} "
        f"| {symbolic.code_bytes() / 1000:.1f} | {error:.0e} "
        f"| {' '.join(sorted({*fixed.imports(), *symbolic.imports()})) or 'none'} |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("irc", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=list(CASES))
    parser.add_argument("--seconds", type=float, default=1.0, help="of each timing")
    parser.add_argument("--rounds", type=int, default=3, help="the lowest median counts")
    parser.add_argument("--wrapper", default="", help="runs each timing, such as 'chrt -r 1'")
    options = parser.parse_args()
    print(
        "| model | JIT ms | fixed ms | fixed / JIT | symbolic / fixed | fixed KB | symbolic KB "
        "| error | imports |"
    )
    print("| --- " * 9 + "|")
    for name in options.names:
        with tempfile.TemporaryDirectory() as scratch:
            measure(name, options, Path(scratch))


if __name__ == "__main__":
    main()
