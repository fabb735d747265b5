"""Llama-style decoders with random weights, in the operators of ONNX Runtime's model builder."""

from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from bench.common.example import Array

BLOCK = 32
HEAD = 64
INTEGER_ACCURACY = 4
CONTRIB = "com.microsoft"


@dataclass(frozen=True)
class Decoder:
    layers: int
    width: int
    inner: int
    key_heads: int
    vocabulary: int
    bits: int  # 16 stands for bf16
    tokens: int
    past: int


class Writer:
    def __init__(self, decoder: Decoder) -> None:
        self.decoder = decoder
        self.random = np.random.default_rng(0)
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []
        self.inputs: dict[str, Array] = {}
        self.outputs: list[str] = []
        positions = decoder.past + decoder.tokens
        angles = np.outer(np.arange(positions), 1e4 ** -np.linspace(0, 1, HEAD // 2))
        self.rotations = [self.weight(f(angles).astype(np.float32)) for f in (np.cos, np.sin)]
        lengths = np.array([positions - 1], np.int32), np.array(positions, np.int32)
        self.lengths = [self.weight(length) for length in lengths]

    def normal(self, *shape: int) -> Array:
        return self.random.standard_normal(shape, np.float32)

    def weight(self, array: Array) -> str:
        self.weights.append(numpy_helper.from_array(array, f"weight_{len(self.weights)}"))
        return str(self.weights[-1].name)

    def input(self, name: str, *shape: int) -> str:
        self.inputs[name] = self.normal(*shape)
        return name

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"value_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def linear(self, x: str, depth: int, columns: int) -> str:
        bits = self.decoder.bits
        if bits == 16:
            halves = (self.normal(depth, columns) / (2 * depth**0.5)).astype(ml_dtypes.bfloat16)
            return self.node("MatMul", x, self.node("Cast", self.weight(halves), to=1))
        blocks = (columns, depth // BLOCK)
        codes = self.random.integers(0, 256, (*blocks, BLOCK * bits // 8), np.uint8)
        scales = self.normal(*blocks) / (2 ** (bits - 1) * depth**0.5)
        sizes = {"K": depth, "N": columns, "bits": bits, "block_size": BLOCK}
        operands = x, self.weight(codes), self.weight(scales)
        return self.node(
            "MatMulNBits", *operands, domain=CONTRIB, accuracy_level=INTEGER_ACCURACY, **sizes
        )

    def normalized(self, x: str) -> str:
        gains = self.weight(1 + self.normal(self.decoder.width) / 10)
        return self.node("SimplifiedLayerNormalization", x, gains, axis=-1, epsilon=1e-5)

    def attention(self, x: str, layer: int) -> str:
        width, heads = self.decoder.width, self.decoder.key_heads
        parts = [self.linear(x, width, columns) for columns in (width, heads * HEAD, heads * HEAD)]
        names = [f"keys_{layer}", f"values_{layer}"]
        past = [self.input(name, 1, heads, self.decoder.past, HEAD) for name in names]
        counts = {"num_heads": width // HEAD, "kv_num_heads": heads}
        operands = *parts, *past, *self.lengths, *self.rotations
        mixed = self.node("GroupQueryAttention", *operands, domain=CONTRIB, do_rotary=1, **counts)
        self.nodes[-1].output.extend(f"present_{name}" for name in names)
        self.outputs += self.nodes[-1].output[1:]
        return self.linear(mixed, width, width)

    def feed_forward(self, x: str) -> str:
        width, inner = self.decoder.width, self.decoder.inner
        gate, up = self.linear(x, width, inner), self.linear(x, width, inner)
        opened = self.node("Mul", gate, self.node("Sigmoid", gate))
        return self.linear(self.node("Mul", opened, up), inner, width)


def build_decoder(decoder: Decoder) -> tuple[onnx.ModelProto, dict[str, Array]]:
    """From embeddings and a cache to the last token's logits and the longer cache."""
    writer = Writer(decoder)
    x = writer.input("embeddings", 1, decoder.tokens, decoder.width)
    for layer in range(decoder.layers):
        x = writer.node("Add", x, writer.attention(writer.normalized(x), layer))
        x = writer.node("Add", x, writer.feed_forward(writer.normalized(x)))
    last = writer.node("Gather", x, writer.weight(np.array([decoder.tokens - 1])), axis=1)
    logits = writer.linear(writer.normalized(last), decoder.width, decoder.vocabulary)
    declare = helper.make_tensor_value_info
    inputs = [declare(name, TensorProto.FLOAT, x.shape) for name, x in writer.inputs.items()]
    # OpenVINO takes a cache of fixed length for one that has room to spare.
    for cache in inputs[1:] if decoder.past else []:
        cache.type.tensor_type.shape.dim[2].dim_param = "past"
    outputs = [declare(name, TensorProto.FLOAT, None) for name in [logits, *writer.outputs]]
    graph = helper.make_graph(writer.nodes, "decoder", inputs, outputs, writer.weights)
    versions = [helper.make_opsetid("", 21), helper.make_opsetid(CONTRIB, 1)]
    return helper.make_model(graph, opset_imports=versions, ir_version=10), writer.inputs
