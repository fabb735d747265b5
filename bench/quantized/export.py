"""Writes a quantized model, with its inputs and with what ONNX Runtime's exact kernels give."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime

from bench.common.example import Array, Example
from bench.quantized.decoder import Decoder, build_decoder
from bench.quantized.groups import EXPORTER

LLAMA = {"layers": 12, "width": 1024, "inner": 2816, "key_heads": 4, "vocabulary": 32000}
SMOLLM2 = {"layers": 30, "width": 576, "inner": 1536, "key_heads": 3, "vocabulary": 49152}
DECODERS = {
    "llama_decode": Decoder(**LLAMA, bits=4, tokens=1, past=127),
    "llama_prefill": Decoder(**LLAMA, bits=4, tokens=64, past=0),
    "smollm2_4_bits": Decoder(**SMOLLM2, bits=4, tokens=1, past=63),
    "smollm2_8_bits": Decoder(**SMOLLM2, bits=8, tokens=1, past=63),
    "smollm2_bf16": Decoder(**SMOLLM2, bits=16, tokens=1, past=63),
}


def quantize_statically(name: str, path: Path) -> dict[str, Array]:
    """In QDQ form, with unsigned activations, and signed weights with a scale for each channel."""
    from onnxruntime.quantization import QuantType, quantize_static

    from bench.common.export import export_onnx
    from bench.common.workloads import build

    model, tensors = build(name)
    export_onnx(path, model, tensors)
    inputs = {key: tensor.numpy() for key, tensor in tensors.items()}
    batches = iter([inputs, None])
    reader = SimpleNamespace(get_next=lambda: next(batches))
    quantize_static(path, path, reader, per_channel=True, activation_type=QuantType.QUInt8)
    return inputs


def save(folder: Path, arrays: dict[str, Array]) -> None:
    folder.mkdir(exist_ok=True)
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)


def export(folder: str) -> None:
    example = Example(Path(folder))
    example.folder.mkdir(parents=True, exist_ok=True)
    unfinished = example.folder / "unfinished.onnx"
    if example.name in DECODERS:
        model, inputs = build_decoder(DECODERS[example.name])
        onnx.save(model, unfinished)
    else:
        inputs = quantize_statically(example.name, unfinished)
    settings = onnxruntime.SessionOptions()
    settings.log_severity_level = 3
    # By default, its 8-bit products saturate on processors that have AVX2 but not VNNI.
    settings.add_session_config_entry("session.x64quantprecision", "1")
    results = onnxruntime.InferenceSession(unfinished, settings).run(None, inputs)
    save(example.folder / "inputs", inputs)
    save(example.folder / "expected", {f"output_{i}": result for i, result in enumerate(results)})
    unfinished.rename(example.onnx_file(EXPORTER))
