"""Writes workloads as ONNX, with their inputs and PyTorch's results: export.py EXPORTER FOLDER.."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from suite import Workload
from workloads import build


def save_arrays(folder: Path, tensors: dict[str, torch.Tensor]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, tensor in tensors.items():
        np.save(folder / f"{name}.npy", tensor.contiguous().numpy())


def quantize(path: Path) -> None:
    """As the published int8 all-MiniLM-L6-v2 was: dynamically, by channel, to 7-bit weights."""
    import onnx
    from onnxruntime.quantization import quantize_dynamic

    model = onnx.load(path)
    model.graph.ClearField("value_info")
    quantize_dynamic(model, path, per_channel=True, reduce_range=True)


def export(workload: Workload, exporter: str) -> None:
    model, inputs = build(workload.name)
    result = model(*inputs.values())
    results = result if isinstance(result, tuple) else (result,)
    outputs = {f"output_{index}": tensor for index, tensor in enumerate(results)}
    save_arrays(workload.folder / "inputs", inputs)
    save_arrays(workload.folder / "expected", outputs)
    # The model appears last and whole, so its presence means that the export finished.
    with tempfile.TemporaryDirectory(dir=workload.folder) as scratch:
        path = Path(scratch) / "model.onnx"
        torch.onnx.export(
            model,
            tuple(inputs.values()),
            path,
            input_names=list(inputs),
            output_names=list(outputs),
            opset_version=18,
            dynamo=exporter == "dynamo",
            external_data=False,
            verbose=False,
        )
        if workload.is_quantized:
            quantize(path)
        path.rename(workload.model(exporter))


if __name__ == "__main__":
    for argument in sys.argv[2:]:
        export(Workload(Path(argument)), sys.argv[1])
