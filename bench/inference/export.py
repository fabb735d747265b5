"""Writes a workload as an ONNX file, with its inputs and PyTorch's results."""

from pathlib import Path

import onnx

from bench.common.example import Example
from bench.common.export import export_onnx, save_example
from bench.common.workloads import build
from bench.inference.groups import is_quantized


def quantize(path: Path) -> None:
    """As the published int8 all-MiniLM-L6-v2 was: dynamically, by channel, to 7-bit weights."""
    from onnxruntime.quantization import quantize_dynamic

    model = onnx.load(path)
    model.graph.ClearField("value_info")
    quantize_dynamic(model, path, per_channel=True, reduce_range=True)


def export(folder: str, exporter: str) -> None:
    example = Example(Path(folder))
    model, inputs = build(example.name)
    outputs = save_example(example.folder, model, inputs)
    unfinished = example.folder / "unfinished.onnx"
    export_onnx(unfinished, model, inputs, exporter, output_names=outputs)
    if is_quantized(example.name):
        quantize(unfinished)
    unfinished.rename(example.onnx_file(exporter))
