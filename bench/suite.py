"""What is measured, and where an exported workload keeps its files."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

GROUPS = {
    "whole models": (
        *("resnet18", "resnet50", "mobilenet_v2", "minilm", "gpt2_prefill", "gpt2_decode"),
    ),
    "single kernels": (
        *("matmul", "attention", "bias_gelu", "add_layer_norm", "softmax", "lstm_gates"),
        *("box_iou", "lennard_jones"),
    ),
    "quantized": ("minilm_int8",),
    "call overhead": ("small_mlp",),
    "other models, odd sizes": (
        *("efficientnet_b0", "regnet_y_400mf", "squeezenet", "convnext_atto", "vit_tiny", "llama"),
    ),
}
NAMES = [name for names in GROUPS.values() for name in names]
EXPORTERS = ("torchscript", "dynamo")

# The largest error allowed, as a share of the largest expected magnitude. A quantized model is
# held against the float model that it was made from.
TOLERANCE = 1e-3
QUANTIZED_TOLERANCE = 5e-2


@dataclass(frozen=True)
class Workload:
    """A folder of EXPORTER.onnx, inputs/NAME.npy and PyTorch's expected/output_N.npy."""

    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def is_quantized(self) -> bool:
        return self.name in GROUPS["quantized"]

    @property
    def tolerance(self) -> float:
        return QUANTIZED_TOLERANCE if self.is_quantized else TOLERANCE

    def model(self, exporter: str) -> Path:
        return self.folder / f"{exporter}.onnx"

    def inputs(self) -> dict[str, Path]:
        return {path.stem: path for path in sorted(self.folder.glob("inputs/*.npy"))}

    def error(self, outputs: list[Array]) -> float:
        """How far the outputs are from PyTorch's, on the scale of the tolerance."""
        expected = load_outputs(self.folder / "expected")
        if [array.shape for array in outputs] != [array.shape for array in expected]:
            return float("inf")
        errors = [np.abs(a - b).max() / np.abs(b).max() for a, b in zip(outputs, expected)]
        return float(np.nan_to_num(np.max(errors), nan=np.inf))


def load_outputs(folder: Path) -> list[Array]:
    count = len(list(folder.glob("output_*.npy")))
    return [np.load(folder / f"output_{index}.npy") for index in range(count)]
