"""A model's saved inputs and expected results, and how far other results are from those."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.common.process import Failure

Array = NDArray[Any]

EXPORTERS = ("torchscript", "dynamo")
TOLERANCE = 1e-3  # for whole models


def relative_error(found: Sequence[Array], expected: Sequence[Array]) -> float:
    """The largest difference in any tensor, as a share of its largest expected magnitude."""
    if [array.shape for array in found] != [array.shape for array in expected]:
        return float("inf")
    errors = [np.abs(a - b).max() / np.abs(b).max() for a, b in zip(found, expected)]
    return float(np.nan_to_num(np.max(errors), nan=np.inf))


def require_accuracy(error: float, tolerance: float = TOLERANCE, subject: str = "a result") -> None:
    if not error <= tolerance:
        raise Failure(f"{subject} differs from PyTorch's by {error:.2g} of its largest value")


def load_arrays(folder: Path) -> dict[str, Array]:
    return {path.stem: np.load(path) for path in sorted(folder.glob("*.npy"))}


def outputs_among(arrays: dict[str, Array]) -> list[Array]:
    """output_0, output_1 and so on, in that order."""
    count = sum(name.startswith("output_") for name in arrays)
    return [arrays[f"output_{index}"] for index in range(count)]


@dataclass(frozen=True)
class Example:
    """A folder with inputs/NAME.npy, and with PyTorch's results in expected/output_N.npy."""

    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    def onnx_file(self, exporter: str) -> Path:
        return self.folder / f"{exporter}.onnx"

    def input_files(self) -> dict[str, Path]:
        return {path.stem: path for path in sorted(self.folder.glob("inputs/*.npy"))}

    def inputs(self) -> dict[str, Array]:
        return load_arrays(self.folder / "inputs")

    def expected(self) -> dict[str, Array]:
        return load_arrays(self.folder / "expected")

    def error(self, outputs: Sequence[Array]) -> float:
        return relative_error(outputs, outputs_among(self.expected()))
