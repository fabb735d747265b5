"""Checks the architectures as ONNX files, from both of PyTorch's exporters.

The batch is dynamic, and so is the length of a text or a sound.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bench.architectures.models import ARCHITECTURES, DETECTORS
from bench.common.example import EXPORTERS, Array, Example
from bench.common.export import export_onnx, save_example
from bench.common.onnx_pair import Pair, Verdict, run_checks

MODELS = ARCHITECTURES | DETECTORS


def exporters_of(name: str) -> tuple[str, ...]:
    return ("torchscript",) if name in DETECTORS else EXPORTERS


def dynamic_sizes(inputs: dict[str, Tensor], exporter: str) -> dict[str, Any]:
    axes = {
        name: {0: "batch", 1: f"{name}_length"} if value.dim() == 2 else {0: "batch"}
        for name, value in inputs.items()
    }
    if exporter != "dynamo":
        return {"dynamic_axes": axes}
    shapes = tuple(dict.fromkeys(chosen, torch.export.Dim.AUTO) for chosen in axes.values())
    return {"dynamic_shapes": (shapes,)}


def export(example: Example) -> None:
    torch.manual_seed(0)
    model, inputs = MODELS[example.name]()
    save_example(example.folder, model.eval(), inputs)
    for exporter in exporters_of(example.name):
        path, sizes = example.onnx_file(exporter), dynamic_sizes(inputs, exporter)
        # Each exporter uses its own default opset, as it does for most users.
        export_onnx(path, model, inputs, exporter, opset_version=None, **sizes)


def resized(array: Array) -> Array:
    """One more item in the batch, and a shorter text or sound."""
    grown = np.concatenate([array, array[:1]])
    return grown[:, :-2].copy() if array.ndim == 2 else grown


def check(example: Example, exporter: str) -> Iterator[Verdict]:
    """Against PyTorch at the sizes of the export, and against ONNX Runtime at others."""
    inputs = example.inputs()
    model = Pair(example.onnx_file(exporter))
    error = example.error(model(**inputs))
    model(**{name: resized(array) for name, array in inputs.items()})
    model.error = max(model.error, error)
    yield model.verdict(f"{example.name}, {exporter}")


def check_all(names: list[str], folder: Path) -> bool:
    checks = {}
    for name in names:
        example = Example(folder / name)
        if not example.onnx_file(exporters_of(name)[-1]).exists():
            export(example)
        for exporter in exporters_of(name):
            checks[f"{name}, {exporter}"] = partial(check, example, exporter)
    return run_checks(checks)
