"""Writes a model with dynamic axes, and two examples for it: `timed`, and one of `other` sizes."""

import runpy
from pathlib import Path

import torch

from bench.ahead.cases import CASES, POTENTIAL, Case
from bench.common.export import Inputs, export_onnx, save_example
from bench.common.workloads import build


def resized(case: Case, inputs: Inputs) -> Inputs:
    other = dict(inputs)
    for name in inputs:
        for axis, symbol in case.symbols_of(name).items():
            positions = torch.arange(case.other_sizes[symbol]) % other[name].size(axis)
            other[name] = other[name].index_select(axis, positions)
    return other


def export(destination: str) -> None:
    folder = Path(destination)
    folder.mkdir(parents=True, exist_ok=True)
    case = CASES[folder.name]
    if folder.name == "forces":
        model = runpy.run_path(str(POTENTIAL))["main"]
        inputs = {"positions": build("lennard_jones")[1]["points"].double()}
    else:
        model, inputs = build(folder.name)
        axes = {name: case.symbols_of(name) for name in inputs}
        export_onnx(folder / "model.onnx", model, inputs, dynamic_axes=axes)
    save_example(folder / "other", model, resized(case, inputs))
    save_example(folder / "timed", model, inputs)
