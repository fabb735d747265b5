"""Compares small graphs with ONNX Runtime: against_runtime.py [PATTERN..]

A case in cases/ is a paragraph of ONNX's text format. Its inputs get random values, and those named
w* become weights. It is called with several sizes, so that it runs both a plan for exact sizes and
one for any. Where ONNX Runtime has a com.microsoft operator only for GPUs, the case defines it as a
function of the domain `defined`: ONNX Runtime runs that definition, and we run our operator.
"""

import fnmatch
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

import irjit

SIZES = [
    {"N": 2, "M": 5, "L": 7},
    {"N": 3, "M": 9, "L": 4},
    {"N": 1, "M": 6, "L": 19},
    {"N": 5, "M": 17, "L": 6},
]
# It collects outputs, and has no trip count to bound them.
INTERPRETED = {"loop_until_small"}


def read_cases():
    for path in sorted(Path(__file__).with_name("cases").glob("*.txt")):
        opset = None
        for text in path.read_text().split("\n\n")[1:]:
            if text.startswith("opset "):
                heading, text = text.split("\n", 1)
                opset = int(heading.split()[1])
            imports = f'"" : {opset}, "com.microsoft" : 1, "local" : 1, "defined" : 1'
            # Opset 5 has TreeEnsemble in place of the older tree operators.
            imports += f', "ai.onnx.ml" : {5 if "TreeEnsemble <" in text else 3}'
            yield text.split()[0], f"<ir_version: 10, opset_import: [{imports}]>\n{text}"


def random_value(generator, port, sizes):
    tensor = port.type.tensor_type
    shape = [
        size.dim_value if size.HasField("dim_value") else sizes.get(size.dim_param, 3)
        for size in tensor.shape.dim
    ]
    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
    if dtype.kind == "f":
        return np.asarray(generator.normal(size=shape), dtype)
    if dtype.itemsize > 1:
        return np.asarray(generator.integers(1, 4, shape), dtype)
    return np.asarray(generator.integers(0, 2 if dtype.kind == "b" else 256, shape)).astype(dtype)


def build(text, generator):
    model = onnx.parser.parse_model(text)
    for port in [port for port in model.graph.input if port.name.startswith("w")]:
        weight = onnx.numpy_helper.from_array(random_value(generator, port, {}), port.name)
        model.graph.initializer.append(weight)
        model.graph.input.remove(port)
    return model


def assert_close(actual, expected, name):
    if expected.dtype.kind != "f":
        np.testing.assert_array_equal(actual, expected, name, strict=True)
        return
    share = 1e-2 if expected.dtype == np.float16 else 1e-4
    limit = share * np.abs(expected).max(initial=0)
    np.testing.assert_allclose(actual, expected, 0, limit, err_msg=name, strict=True)


def exact_types(inputs):
    def type_of(x):
        dtype = "bool" if x.dtype.kind == "b" else f"{x.dtype.kind}{8 * x.dtype.itemsize}"
        return f"{dtype}{list(x.shape)}"

    return {name: type_of(x) for name, x in inputs.items()}


def check(text, path):
    generator = np.random.default_rng(0)
    model = build(text, generator)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    peer = onnxruntime.InferenceSession(model.SerializeToString(), options)
    for node in model.graph.node:
        node.domain = node.domain.replace("defined", "com.microsoft")
    onnx.save(model, path)
    engine = irjit.Engine(cache_folder="")
    module = engine.load(path)
    for sizes in SIZES:
        inputs = {port.name: random_value(generator, port, sizes) for port in model.graph.input}
        expected = peer.run(None, inputs)
        is_exact = sizes is SIZES[0]
        results = (module.function(shapes=exact_types(inputs)) if is_exact else module)(**inputs)
        results = results if isinstance(results, tuple) else [results]
        for port, actual, wanted in zip(model.graph.output, results, expected, strict=True):
            assert_close(np.asarray(actual), wanted, f"{port.name} at {sizes}")
    is_interpreted = engine.statistics.interpreted_calls > 0
    assert is_interpreted == (model.graph.name in INTERPRETED), f"interpreted: {is_interpreted}"


def main():
    patterns = sys.argv[1:] or ["*"]
    cases = [case for case in read_cases() if any(fnmatch.fnmatch(case[0], p) for p in patterns)]
    failures = 0
    with tempfile.TemporaryDirectory() as folder:
        for name, text in cases:
            try:
                check(text, f"{folder}/{name}.onnx")
            except (AssertionError, irjit.Error) as error:
                failures += 1
                print(f"{name}: {error}", flush=True)
    print(f"{len(cases) - failures} of {len(cases)} pass")
    return 1 if failures or not cases else 0


if __name__ == "__main__":
    sys.exit(main())
