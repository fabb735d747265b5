"""Runs every kind of tile against ONNX Runtime: check_targets.py IRC TOOLCHAIN...

The model is data/tiles.onnxtxt, whose inputs named w* become weights. Its sizes are symbolic.
Then data/boundary.c checks what passes between an object and its host.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from generic_host import Array, CompiledModel, execute
from toolchains import TOOLCHAINS, Toolchain

SIZES = [{"N": 1, "L": 1}, {"N": 2, "L": 23}]
# All that the object may import on 64-bit Linux.
IMPORTS = {"memcpy", "memmove", "memset", "getauxval"}


def random_value(port: onnx.ValueInfoProto, sizes: dict[str, int]) -> Array:
    generator = np.random.default_rng(list(port.name.encode()))
    tensor = port.type.tensor_type
    shape = [size.dim_value or sizes[size.dim_param] for size in tensor.shape.dim]
    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
    if dtype.kind == "f":
        return (0.5 * generator.normal(size=shape)).astype(dtype)
    return generator.integers(0, 256, shape).astype(dtype)


def build_model() -> onnx.ModelProto:
    model = onnx.parser.parse_model((Path(__file__).parent / "data/tiles.onnxtxt").read_text())
    for port in [port for port in model.graph.input if port.name.startswith("w")]:
        weight = onnx.numpy_helper.from_array(random_value(port, {}), port.name)
        model.graph.initializer.append(weight)
        model.graph.input.remove(port)
    return model


def expected_outputs(model: onnx.ModelProto, inputs: dict[str, Array]) -> list[Array]:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    peer = onnxruntime.InferenceSession(model.SerializeToString(), options)
    outputs = dict(zip([port.name for port in model.graph.output], peer.run(None, inputs)))
    # Without VNNI, ONNX Runtime's own sums of bytes saturate.
    weight = next(tensor for tensor in model.graph.initializer if tensor.name == "w_bytes")
    outputs["whole"] = (inputs["bytes"].astype(np.int32) - 3) @ onnx.numpy_helper.to_array(weight)
    return list(outputs.values())


def check_boundary(irc: Path, folder: Path, toolchain: Toolchain) -> None:
    data = Path(__file__).resolve().parent / "data"
    options = ["--shape=x=f32[n,64]", "--weights-file=net.weights", *toolchain.options()]
    execute([irc, "compile", data / "boundary.py", "-o", "net.a", *options], folder)
    execute(
        [*toolchain.compiler, "-I.", data / "boundary.c", "net.a", "-lm", "-o", "a.out"], folder
    )
    assert execute([*toolchain.runner, "./a.out"], folder).strip() == "right"


def main() -> None:
    irc = Path(sys.argv[1]).resolve()
    model = build_model()
    calls = [
        {port.name: random_value(port, sizes) for port in model.graph.input} for sizes in SIZES
    ]
    expected = [expected_outputs(model, inputs) for inputs in calls]
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        onnx.save(model, folder / "tiles.onnx")
        for name in sys.argv[2:]:
            toolchain = TOOLCHAINS[name]
            execute([irc, "compile", "tiles.onnx", "-o", "net.o", *toolchain.options()], folder)
            compiled = CompiledModel(folder, toolchain)
            assert ("NEON unit" in compiled.header) == (name in ("arm", "arm-vfp4")), name
            if "64-linux" in (toolchain.target or ""):
                assert set(compiled.imports()) <= IMPORTS, compiled.imports()
            for inputs, outputs in zip(calls, expected):
                for port, got, wanted in zip(model.graph.output, compiled.run(inputs), outputs):
                    limit = 2e-5 * np.abs(wanted).max() if wanted.dtype.kind == "f" else 0
                    where = f"{port.name} on {name}"
                    np.testing.assert_allclose(got, wanted, 0, limit, err_msg=where, strict=True)
            check_boundary(irc, folder, toolchain)
            print(f"{name}: right")


if __name__ == "__main__":
    main()
