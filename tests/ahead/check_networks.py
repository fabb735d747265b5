"""Runs a whole network on other platforms: check_networks.py IRC resnet18|int8 TOOLCHAIN...

resnet18 is compared with eager PyTorch. int8 is a small convolutional network, quantized by ONNX
Runtime's tool, and compared with ONNX Runtime.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
import torchvision
from generic_host import CompiledModel, execute
from onnxruntime import quantization
from toolchains import TOOLCHAINS

KEYWORD_SPOTTER = """
<ir_version: 10, opset_import: ["" : 21]>
spotter (float[1,1,49,10] x, float[64,1,10,4] w_first, float[64,1,3,3] w_depthwise,
         float[64,64,1,1] w_pointwise, float[64,64,3,3] w_last, float[64,12] w_head)
    => (float[1,12] y) {
    a = Conv <strides = [2, 2], pads = [4, 1, 5, 1]> (x, w_first)
    b = Relu(a)
    c = Conv <group = 64, pads = [1, 1, 1, 1]> (b, w_depthwise)
    d = Relu(c)
    e = Conv(d, w_pointwise)
    f = Relu(e)
    g = Conv <pads = [1, 1, 1, 1]> (f, w_last)
    h = GlobalAveragePool(g)
    i = Flatten(h)
    y = MatMul(i, w_head)
}"""


def resnet18(folder):
    """Returns the file, its input, the right result, and how far off a result may be."""
    torch.manual_seed(0)
    model, x = torchvision.models.resnet18(), torch.randn(2, 3, 224, 224)
    for module in model.modules():
        module.momentum = None  # so that one batch sets the statistics of batch norm
    with torch.no_grad():
        model(x)
        expected = model.eval()(x[:1]).numpy()
    torch.export.save(torch.export.export(model, (x[:1].clone(),)), folder / "model.pt2")
    return "model.pt2", x[:1].numpy(), expected, 1e-4 * np.abs(expected).max()


class Samples(quantization.CalibrationDataReader):
    def __init__(self, samples):
        self.samples = iter({"x": sample} for sample in samples)

    def get_next(self):
        return next(self.samples, None)


def int8(folder):
    generator = np.random.default_rng(0)
    model = onnx.parser.parse_model(KEYWORD_SPOTTER)
    for port in model.graph.input[1:]:
        shape = [size.dim_value for size in port.type.tensor_type.shape.dim]
        weight = generator.standard_normal(shape, "f") / np.float32(np.prod(shape[1:]) ** 0.5)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, port.name))
    del model.graph.input[1:]
    onnx.save(model, folder / "float.onnx")
    samples = generator.standard_normal((8, 1, 1, 49, 10), "f")
    quantization.quantize_static(folder / "float.onnx", folder / "model.onnx", Samples(samples))
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    (expected,) = onnxruntime.InferenceSession(folder / "model.onnx", options).run(
        None, {"x": samples[0]}
    )
    # A sum that falls on a tie may round either way, which moves a result by one step.
    weights = onnx.load(folder / "model.onnx").graph.initializer
    step = next(onnx.numpy_helper.to_array(w) for w in weights if w.name == "y_scale")
    return "model.onnx", samples[0], expected, 1.001 * step


def main():
    irc, network, *names = sys.argv[1:]
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        path, x, expected, limit = {"resnet18": resnet18, "int8": int8}[network](folder)
        for name in names:
            options = TOOLCHAINS[name].options()
            execute([Path(irc).resolve(), "compile", path, "-o", "net.o", *options], folder)
            model = CompiledModel(folder, TOOLCHAINS[name])
            (actual,) = model.run({"x": x})
            np.testing.assert_allclose(actual, expected, 0, limit, err_msg=name, strict=True)
            print(f"{network} on {name}: right, off by {np.abs(actual - expected).max():.2g}")


if __name__ == "__main__":
    main()
