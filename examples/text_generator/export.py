"""Writes a Llama-style model from Hugging Face as FOLDER/model.onnx, in 4 bits, with its tokenizer.

    pip install huggingface_hub ml_dtypes onnx safetensors
    python export.py HuggingFaceTB/SmolLM2-135M-Instruct smollm2

The operators are those of ONNX Runtime's model builder. The model gives the logits of the last
token only, and its cache has a fixed capacity, so that it can be updated in place. The weights
of the logits and of attention's values suffer most from rounding, and always keep 8 bits.
"""

import json
import shutil
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401 (it gives NumPy the dtype bfloat16)
import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

Array = NDArray[Any]
BLOCK = 32  # weights that share a scale
INTEGER_ACCURACY = 4  # lets a product round its activations to 8 bits
CONTRIB = "com.microsoft"


def quantize(matrix: Array, bits: int) -> tuple[Array, Array]:
    """Codes and scales, by blocks. The largest weight of a block gets the lowest code."""
    zero = 2 ** (bits - 1)
    blocks = matrix.astype(np.float32).reshape(len(matrix), -1, BLOCK)
    largest = np.take_along_axis(blocks, abs(blocks).argmax(2, keepdims=True), 2)
    scales = (largest / -zero).astype(np.float16).astype(np.float32)
    codes = np.rint(blocks / np.where(scales == 0, 1, scales)) + zero
    codes = codes.clip(0, 2 * zero - 1).astype(np.uint8)
    return codes if bits == 8 else codes[..., ::2] | codes[..., 1::2] << 4, scales[..., 0]


class Llama:
    def __init__(
        self, config: dict[str, Any], tensors: dict[str, Array], capacity: int, bits: int
    ) -> None:
        self.config, self.tensors, self.capacity, self.bits = config, tensors, capacity, bits
        self.nodes: list[onnx.NodeProto] = []
        self.weights: dict[str, TensorProto] = {}
        self.head_size = config["hidden_size"] // config["num_attention_heads"]
        frequencies = config["rope_theta"] ** -(np.arange(0, self.head_size, 2) / self.head_size)
        angles = np.outer(np.arange(capacity), frequencies)
        self.rotations = [self.constant(f(angles).astype(np.float32)) for f in (np.cos, np.sin)]
        total = self.node(
            "Cast", self.node("Shape", "attention_mask", start=1), to=TensorProto.INT32
        )
        self.lengths = (
            self.node("Sub", total, self.constant(np.int32(1))),
            self.node("Squeeze", total),
        )

    def constant(self, value: Any, name: str = "") -> str:
        name = name or f"constant_{len(self.weights)}"
        self.weights[name] = numpy_helper.from_array(np.asarray(value), name)
        return name

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def quantized(self, layer: str, bits: int) -> list[str]:
        names = [f"{layer}.codes", f"{layer}.scales"]
        if names[0] not in self.weights:
            for array, name in zip(quantize(self.tensors[f"{layer}.weight"], bits), names):
                self.constant(array, name)
        return names

    def linear(self, x: str, layer: str, bits: int = 0) -> str:
        bits = bits or self.bits
        columns, depth = self.tensors[f"{layer}.weight"].shape
        form = {"K": depth, "N": columns, "bits": bits, "block_size": BLOCK}
        operands = x, *self.quantized(layer, bits)
        return self.node(
            "MatMulNBits", *operands, domain=CONTRIB, accuracy_level=INTEGER_ACCURACY, **form
        )

    def embeddings(self) -> str:
        table = self.quantized("model.embed_tokens", 8)
        codes, scales = (self.node("Gather", part, "input_ids") for part in table)
        codes = self.node("Cast", codes, to=TensorProto.FLOAT)
        codes = self.node("Sub", codes, self.constant(np.float32(128)))
        blocks = self.node("Mul", codes, self.node("Unsqueeze", scales, self.constant([3])))
        return self.node("Reshape", blocks, self.constant([0, 0, self.config["hidden_size"]]))

    def normalized(self, x: str, layer: str) -> str:
        gains = self.constant(self.tensors[f"{layer}.weight"].astype(np.float32), layer)
        epsilon = self.config["rms_norm_eps"]
        return self.node("SimplifiedLayerNormalization", x, gains, axis=-1, epsilon=epsilon)

    def attention(self, x: str, layer: str, cache: list[str]) -> str:
        parts = [self.linear(x, f"{layer}.{part}_proj") for part in "qk"]
        parts.append(self.linear(x, f"{layer}.v_proj", 8))
        past = [f"past_key_values.{part}" for part in cache]
        mixed = self.node(
            "GroupQueryAttention",
            *(*parts, *past, *self.lengths, *self.rotations),
            domain=CONTRIB,
            do_rotary=1,
            num_heads=self.config["num_attention_heads"],
            kv_num_heads=self.config["num_key_value_heads"],
        )
        self.nodes[-1].output.extend(f"present.{part}" for part in cache)
        return self.linear(mixed, f"{layer}.o_proj")

    def feed_forward(self, x: str, layer: str) -> str:
        gate, up = self.linear(x, f"{layer}.gate_proj"), self.linear(x, f"{layer}.up_proj")
        opened = self.node("Mul", gate, self.node("Sigmoid", gate))
        return self.linear(self.node("Mul", opened, up), f"{layer}.down_proj")

    def build(self) -> onnx.ModelProto:
        x = self.embeddings()
        cache: list[str] = []
        for number in range(self.config["num_hidden_layers"]):
            layer = f"model.layers.{number}"
            cache += f"{number}.key", f"{number}.value"
            y = self.normalized(x, f"{layer}.input_layernorm")
            x = self.node("Add", x, self.attention(y, f"{layer}.self_attn", cache[-2:]))
            y = self.normalized(x, f"{layer}.post_attention_layernorm")
            x = self.node("Add", x, self.feed_forward(y, f"{layer}.mlp"))
        last = self.normalized(self.node("Gather", x, self.constant([-1]), axis=1), "model.norm")
        self.linear(
            last, "lm_head" if "lm_head.weight" in self.tensors else "model.embed_tokens", 8
        )
        self.nodes[-1].output[0] = "logits"

        declare, real = helper.make_tensor_value_info, TensorProto.FLOAT
        shape = 1, self.config["num_key_value_heads"], self.capacity, self.head_size
        inputs = [
            declare("input_ids", TensorProto.INT64, [1, "sequence"]),
            declare("attention_mask", TensorProto.INT64, [1, "total"]),
            *(declare(f"past_key_values.{part}", real, shape) for part in cache),
        ]
        outputs = [
            declare("logits", real, [1, 1, self.config["vocab_size"]]),
            *(declare(f"present.{part}", real, shape) for part in cache),
        ]
        graph = helper.make_graph(self.nodes, "llama", inputs, outputs, [*self.weights.values()])
        versions = [helper.make_opsetid("", 21), helper.make_opsetid(CONTRIB, 1)]
        return helper.make_model(graph, opset_imports=versions, ir_version=10)


def fetch(model: str, name: str) -> Path:
    if Path(model).is_dir():
        return Path(model, name)
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(model, name))


def main() -> None:
    parser = ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", help="its name on Hugging Face, or a folder")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--capacity", type=int, default=2048, help="of the cache, in tokens")
    parser.add_argument("--bits", type=int, choices=[4, 8], default=4, help="of a weight")
    options = parser.parse_args()
    config = json.loads(fetch(options.model, "config.json").read_text())
    extras = "rope_scaling", "rope_interleaved", "attention_bias", "mlp_bias"
    if config["model_type"] != "llama" or any(map(config.get, extras)):
        parser.error(f"the model must be a Llama without {', '.join(extras)}")
    tensors = load_file(fetch(options.model, "model.safetensors"))
    options.folder.mkdir(parents=True, exist_ok=True)
    model = Llama(config, tensors, options.capacity, options.bits).build()
    onnx.save(model, options.folder / "model.onnx")
    shutil.copyfile(fetch(options.model, "tokenizer.json"), options.folder / "tokenizer.json")


if __name__ == "__main__":
    main()
