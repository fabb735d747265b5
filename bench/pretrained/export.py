"""For each model, a function of the same name that downloads it or exports it with dynamic sizes.

A model's model.onnx appears last and whole, so its presence means that the folder is complete.
"""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import transformers
from huggingface_hub import hf_hub_download
from torch import Tensor

from bench.common.export import Formula, export_onnx

Axes = dict[int, str]
TOKENS: Axes = {0: "batch", 1: "length"}
IMAGES: Axes = {0: "batch", 2: "height", 3: "width"}


def export(
    path: Path, graph: torch.nn.Module, inputs: dict[str, tuple[Tensor, Axes]], outputs: list[str]
) -> None:
    examples = {name: example for name, (example, _) in inputs.items()}
    axes = {name: axes for name, (_, axes) in inputs.items()}
    export_onnx(path, graph.eval(), examples, output_names=outputs, dynamic_axes=axes)


def load(kind: Any, name: str) -> Any:
    return kind.from_pretrained(name, attn_implementation="eager").eval()


def tokens(batch: int, length: int) -> tuple[Tensor, Axes]:
    return torch.randint(1000, (batch, length)), TOKENS


def resnet18(folder: Path) -> None:
    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    images = torch.randn(2, 3, 224, 224)
    np.savez(folder / "pytorch.npz", images=images.numpy(), logits=model(images).numpy())
    export(folder / "model.onnx", model, {"images": (images, IMAGES)}, ["logits"])


def distilgpt2(folder: Path) -> None:
    """Takes tokens, a mask over all positions and the cache; gives logits and the longer cache."""
    model = load(transformers.GPT2LMHeadModel, "distilbert/distilgpt2")
    config = model.config

    def step(
        model: Any, input_ids: Tensor, attention_mask: Tensor, *past: Tensor
    ) -> tuple[Tensor, ...]:
        cache = transformers.DynamicCache()
        for layer in range(config.n_layer):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        logits = model(input_ids, attention_mask=attention_mask, past_key_values=cache).logits
        return logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))

    parts = [f"{layer}.{part}" for layer in range(config.n_layer) for part in ("key", "value")]
    past = torch.randn(2, config.n_head, 5, config.n_embd // config.n_head)
    inputs = {
        "input_ids": tokens(2, 3),
        "attention_mask": (torch.ones(2, 8, dtype=torch.int64), {0: "batch", 1: "total"}),
        **{f"past_key_values.{part}": (past.clone(), {0: "batch", 2: "past"}) for part in parts},
    }
    shutil.copyfile(hf_hub_download("distilbert/distilgpt2", "vocab.json"), folder / "vocab.json")
    outputs = ["logits", *(f"present.{part}" for part in parts)]
    export(folder / "model.onnx", Formula(step, model), inputs, outputs)


def export_decoder(folder: Path, model: Any, width: int) -> None:
    def decode(model: Any, input_ids: Tensor, encoded: Tensor) -> Any:
        # Without a mask, transformers calls an operator that the exporter lacks.
        return model(
            decoder_input_ids=input_ids,
            decoder_attention_mask=torch.ones_like(input_ids),
            encoder_outputs=(encoded,),
            use_cache=False,
        )[0]

    encoded = torch.randn(2, 9, width), {0: "batch", 1: "source_length"}
    inputs = {"input_ids": tokens(2, 3), "encoded": encoded}
    export(folder / "decoder.onnx", Formula(decode, model), inputs, ["logits"])


def whisper_tiny(folder: Path) -> None:
    model = load(transformers.WhisperForConditionalGeneration, "openai/whisper-tiny")
    export_decoder(folder, model, model.config.d_model)
    encoder = Formula(lambda model, features: model.get_encoder()(features)[0], model)
    inputs = {"features": (torch.randn(1, 80, 3000), {0: "batch"})}
    export(folder / "model.onnx", encoder, inputs, ["encoded"])


def t5_small(folder: Path) -> None:
    model = load(transformers.T5ForConditionalGeneration, "google-t5/t5-small")
    export_decoder(folder, model, model.config.d_model)
    encoder = Formula(lambda model, input_ids: model.get_encoder()(input_ids)[0], model)
    export(folder / "model.onnx", encoder, {"input_ids": tokens(2, 7)}, ["encoded"])


def vit_base(folder: Path) -> None:
    model = load(transformers.ViTForImageClassification, "google/vit-base-patch16-224")
    inputs = {"images": (torch.randn(2, 3, 224, 224), {0: "batch"})}
    export(
        folder / "model.onnx",
        Formula(lambda model, images: model(images)[0], model),
        inputs,
        ["logits"],
    )


def detr_resnet50(folder: Path) -> None:
    model = load(transformers.DetrForObjectDetection, "facebook/detr-resnet-50")
    inputs = {"images": (torch.randn(2, 3, 96, 128), IMAGES)}
    detector = Formula(lambda model, images: model(images)[:2], model)
    export(folder / "model.onnx", detector, inputs, ["logits", "boxes"])


def minilm(folder: Path) -> None:
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    (folder / "model.onnx").symlink_to(path)


def minilm_int8(folder: Path) -> None:
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")
    (folder / "model.onnx").symlink_to(path)


def piper(folder: Path) -> None:
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    shutil.copyfile(hf_hub_download("rhasspy/piper-voices", f"{voice}.json"), folder / "voice.json")
    (folder / "model.onnx").symlink_to(hf_hub_download("rhasspy/piper-voices", voice))


def save(destination: str) -> None:
    folder = Path(destination)
    folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    globals()[folder.name](folder)
