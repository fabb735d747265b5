"""Saves PyTorch models, with their inputs and results, for irc and the peers to read."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

Inputs = dict[str, Tensor]
Built = tuple[nn.Module, Inputs]


class Formula(nn.Module):
    """A function of the inputs. If there is a `state`, which holds weights, that comes first."""

    def __init__(self, function: Callable[..., Any], state: nn.Module | None = None) -> None:
        super().__init__()
        self.function = function
        self.state = state

    def forward(self, *inputs: Tensor) -> Any:
        if self.state is None:
            return self.function(*inputs)
        return self.function(self.state, *inputs)


def save_arrays(folder: Path, tensors: Mapping[str, Tensor]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, tensor in tensors.items():
        np.save(folder / f"{name}.npy", tensor.detach().contiguous().numpy())


def save_example(folder: Path, model: Callable[..., Any], inputs: Inputs) -> list[str]:
    """Writes what `Example` reads, and returns the names of the outputs."""
    save_arrays(folder / "inputs", inputs)
    result = model(*inputs.values())
    results = result if isinstance(result, tuple) else (result,)
    outputs = {f"output_{index}": tensor for index, tensor in enumerate(results)}
    save_arrays(folder / "expected", outputs)
    return list(outputs)


def numbered(inputs: Inputs) -> Inputs:
    """Names under which the files keep their order, for `Irc.positional_arguments`."""
    return {str(index): tensor for index, tensor in enumerate(inputs.values())}


def export_onnx(
    path: Path, model: nn.Module, inputs: Inputs, exporter: str = "torchscript", **options: Any
) -> None:
    """The file appears whole or not at all, so an export that is cut short is done again."""
    partial = path.with_suffix(".partial")
    options.setdefault("opset_version", 18)
    torch.onnx.export(
        model,
        tuple(inputs.values()),
        partial,
        input_names=list(inputs),
        dynamo=exporter == "dynamo",
        external_data=False,
        verbose=False,
        **options,
    )
    partial.rename(path)
