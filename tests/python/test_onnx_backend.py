import tempfile
import unittest

import irjit.onnx_backend
import numpy as np
import onnx
import onnx.parser
from numpy.testing import assert_allclose, assert_array_equal

MODEL = """
<ir_version: 8, opset_import: ["" : 17]>
net (float[n] x, float[1] offset) => (float[n] y, int64[1] size) <float[1] offset = {10}> {
    y = Add(x, offset)
    size = Shape(x)
}
"""


class OnnxBackend(unittest.TestCase):
    def test_a_model_runs_with_a_list_or_a_dict(self):
        prepared = irjit.onnx_backend.prepare(onnx.parser.parse_model(MODEL))
        x = np.array([1, 2], np.float32)
        assert_array_equal(prepared.run([x])["y"], [11, 12])
        y, size = prepared.run({"x": x, "offset": x[:1]})
        assert_array_equal(y, [2, 3])
        assert_array_equal(size, [2])

    def test_one_compilation_serves_dynamic_sizes(self):
        for shape in "n, h, w", "?, ?, ?":
            text = f"net (float[{shape}] x) => (float[?, ?, ?] y) {{ y = Softmax <axis = 1> (x) }}"
            model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {text}')
            engine = irjit.Engine()
            with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
                onnx.save(model, file.name)
                function = engine.load(file.name)
            for sizes in (1, 8, 8), (1, 5, 30), (3, 1, 2):
                x = np.random.default_rng(0).random(sizes, np.float32)
                assert_allclose(function(x), np.exp(x) / np.exp(x).sum(1, keepdims=True), 1e-5)
            self.assertEqual(engine.statistics.compilations, 1)

    def test_a_node_runs(self):
        node = onnx.helper.make_node("Clip", ["x", "", "high"], ["y"])
        (y,) = irjit.onnx_backend.run_node(node, [np.arange(3.0), np.float64(1)])
        assert_array_equal(y, [0, 1, 1])

    def test_only_the_cpu_is_supported(self):
        self.assertTrue(irjit.onnx_backend.supports_device("CPU"))
        self.assertFalse(irjit.onnx_backend.supports_device("CUDA"))
