"""Writes SmolLM2-135M-Instruct as GGUF and as ONNX, with the same codes and scales in both.

In Q4_0 the embeddings, which also give the logits, keep 8 bits.
"""

import json
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import onnx
import onnxruntime
from gguf import GGMLQuantizationType as Format
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from bench.common.example import Array, Example
from bench.quantized.export import save
from bench.quantized.groups import CAPACITY, EXPORTER, GGUF_FILE, PROMPT_TOKENS
from examples.text_generator.export import BLOCK, Llama, fetch

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
EMBEDDINGS = "model.embed_tokens"
TEXT = "The keeper of the lighthouse climbed the stairs each evening, and counted the ships. "
BITS = {Format.Q4_0: 4, Format.Q8_0: 8}


class LlamaInFormat(Llama):
    def __init__(self, config: dict[str, Any], tensors: dict[str, Array], kind: Format) -> None:
        super().__init__(config, tensors, CAPACITY, BITS.get(kind, 16))
        self.kind = kind

    def kind_of(self, layer: str) -> Format:
        return Format.Q8_0 if layer == EMBEDDINGS and self.kind in BITS else self.kind

    def stored(self, layer: str) -> Array:
        """The bytes of each row, as ggml has them."""
        matrix = self.tensors[f"{layer}.weight"].astype(np.float32)
        return np.asarray(gguf.quantize(matrix, self.kind_of(layer)))

    def quantized(self, layer: str, bits: int) -> list[str]:
        blocks = self.stored(layer)
        blocks = blocks.reshape(len(blocks), -1, 2 + BLOCK * bits // 8)
        scales, codes = blocks[..., :2].copy().view(np.float16)[..., 0], blocks[..., 2:]
        if bits == 8:
            codes = codes ^ 128
        else:
            codes = np.concatenate([codes & 15, codes >> 4], -1)
            codes = codes[..., ::2] | codes[..., 1::2] << 4
        parts = {"codes": codes, "scales": scales.astype(np.float32)}
        return [self.constant(array, f"{layer}.{part}") for part, array in parts.items()]

    def halves(self, layer: str) -> str:
        return self.constant(self.tensors[f"{layer}.weight"], layer)

    def widened(self, x: str) -> str:
        return self.node("Cast", x, to=onnx.TensorProto.FLOAT)

    def linear(self, x: str, layer: str, bits: int = 0) -> str:
        if self.kind in BITS:
            return super().linear(x, layer, BITS[self.kind_of(layer)])
        return self.node("MatMul", x, self.node("Transpose", self.widened(self.halves(layer))))

    def embeddings(self) -> str:
        if self.kind in BITS:
            return super().embeddings()
        return self.widened(self.node("Gather", self.halves(EMBEDDINGS), "input_ids"))


def write_gguf(path: Path, model: LlamaInFormat) -> None:
    config = model.config
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for key, tensor in model.tensors.items():
        layer = key.removesuffix(".weight")
        name = f"{names.get_name(layer)}.weight"
        if tensor.ndim == 1:
            writer.add_tensor(name, tensor.astype(np.float32))
            continue
        rows = model.stored(layer)
        # llama.cpp rotates neighbours, where the model rotates the halves of a head.
        if layer.endswith(("q_proj", "k_proj")):
            halves = rows.reshape(-1, 2, model.head_size // 2, rows.shape[1])
            rows = halves.swapaxes(1, 2).reshape(rows.shape)
        writer.add_tensor(name, rows, raw_dtype=model.kind_of(layer))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def reference_logits(model: onnx.ModelProto, tokens: Array) -> list[Array]:
    """After the prompt, and after one more token. No activation is rounded to 8 bits."""
    for node in model.graph.node:
        for attribute in node.attribute:
            if attribute.name == "accuracy_level":
                attribute.i = 0
    session = onnxruntime.InferenceSession(model.SerializeToString())
    cache = {port.name: np.zeros(port.shape, np.float32) for port in session.get_inputs()[2:]}
    feeds = [
        {"input_ids": ids, "attention_mask": np.ones_like(ids)} for ids in (tokens[:, :-1], tokens)
    ]
    return [session.run(["logits"], feed | cache)[0].ravel() for feed in feeds]


def export(folder: str) -> None:
    example = Example(Path(folder))
    example.folder.mkdir(parents=True, exist_ok=True)
    config = json.loads(fetch(MODEL, "config.json").read_text())
    kind = Format[example.name.removeprefix("chat_").upper()]
    llama = LlamaInFormat(config, load_file(fetch(MODEL, "model.safetensors")), kind)
    write_gguf(example.folder / GGUF_FILE, llama)
    model = llama.build()
    unfinished = example.folder / "unfinished.onnx"
    onnx.save(model, unfinished)
    tokenizer = Tokenizer.from_file(str(fetch(MODEL, "tokenizer.json")))
    tokens = np.resize(np.array(tokenizer.encode(TEXT).ids, np.int64), (1, PROMPT_TOKENS + 1))
    results = reference_logits(model, tokens)
    save(example.folder / "inputs", {"tokens": tokens})
    save(example.folder / "expected", {f"output_{i}": result for i, result in enumerate(results)})
    unfinished.rename(example.onnx_file(EXPORTER))
