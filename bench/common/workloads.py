"""The models that are timed, with seeded random weights and inputs.

A builder gives a module and its inputs by name. The module returns a tensor or a flat tuple.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.common.export import Built, Formula


def calibrated(model: nn.Module, height: int, width: int) -> Built:
    """Fits batch norm to the data: with its defaults activations vanish and any answer passes."""
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
            nn.init.uniform_(layer.weight, 0.5, 1.0)
            nn.init.normal_(layer.bias, 0.0, 0.1)
    model.train()(torch.randn(2, 3, height, width))
    return model, {"image": torch.randn(1, 3, height, width)}


def torchvision_model(name: str, height: int = 224, width: int = 224) -> Built:
    import torchvision

    return calibrated(torchvision.models.get_model(name), height, width)


def timm_model(name: str, height: int, width: int, **options: Any) -> Built:
    import timm

    return calibrated(timm.create_model(name, **options), height, width)


def minilm() -> Built:
    from transformers import BertConfig, BertModel

    def encode(model: nn.Module, tokens: Tensor, mask: Tensor) -> Any:
        return model(input_ids=tokens, attention_mask=mask).last_hidden_state

    config = BertConfig(
        hidden_size=384, num_hidden_layers=6, num_attention_heads=12, intermediate_size=1536
    )
    tokens = torch.randint(config.vocab_size, (1, 128))
    model = BertModel(config, add_pooling_layer=False)
    return Formula(encode, model), {"tokens": tokens, "mask": torch.ones_like(tokens)}


def prefill(model: nn.Module, tokens: Tensor) -> Any:
    mask = torch.ones(tokens.shape, dtype=torch.int64)
    return model(input_ids=tokens, attention_mask=mask, use_cache=False).last_hidden_state


def gpt2_prefill() -> Built:
    from transformers import GPT2Config, GPT2Model

    config = GPT2Config()
    return Formula(prefill, GPT2Model(config)), {"tokens": torch.randint(50257, (1, 64))}


def gpt2_decode() -> Built:
    from transformers import DynamicCache, GPT2Config, GPT2Model

    def decode(model: nn.Module, tokens: Tensor, *past: Tensor) -> Any:
        cache = DynamicCache()
        for index, (keys, values) in enumerate(zip(past[::2], past[1::2])):
            cache.update(keys, values, index)
        hidden = model(input_ids=tokens, past_key_values=cache).last_hidden_state
        return hidden, *(part for layer in cache.layers for part in (layer.keys, layer.values))

    config = GPT2Config()
    inputs = {"tokens": torch.randint(config.vocab_size, (1, 1))}
    for index in range(config.n_layer):
        inputs[f"keys_{index}"] = torch.randn(1, 12, 255, 64)
        inputs[f"values_{index}"] = torch.randn(1, 12, 255, 64)
    return Formula(decode, GPT2Model(config)), inputs


def llama() -> Built:
    from transformers import LlamaConfig, LlamaModel

    config = LlamaConfig(
        vocab_size=2000,
        hidden_size=576,
        intermediate_size=1496,
        num_hidden_layers=4,
        num_attention_heads=9,
        num_key_value_heads=3,
    )
    return Formula(prefill, LlamaModel(config)), {"tokens": torch.randint(2000, (1, 83))}


def matmul() -> Built:
    return nn.Linear(1024, 1024, bias=False), {"x": torch.randn(1024, 1024)}


def attention() -> Built:
    def attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        return torch.softmax(query @ key.transpose(-1, -2) / 8, dim=-1) @ value

    inputs = {name: torch.randn(1, 12, 512, 64) for name in ("query", "key", "value")}
    return Formula(attend), inputs


def bias_gelu() -> Built:
    inputs = {"x": torch.randn(512, 3072), "bias": torch.randn(3072)}
    return Formula(lambda x, bias: functional.gelu(x + bias)), inputs


def add_layer_norm() -> Built:
    norm = nn.LayerNorm(768)
    nn.init.normal_(norm.weight)
    nn.init.normal_(norm.bias)
    inputs = {"x": torch.randn(2048, 768), "y": torch.randn(2048, 768)}
    return Formula(lambda layer, x, y: layer(x + y), norm), inputs


def softmax() -> Built:
    return nn.Softmax(dim=-1), {"x": torch.randn(4096, 512)}


def lstm_gates() -> Built:
    def step(gates: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
        admit, forget, candidate, emit = gates.chunk(4, dim=1)
        cell = torch.sigmoid(forget) * cell + torch.sigmoid(admit) * torch.tanh(candidate)
        return torch.sigmoid(emit) * torch.tanh(cell), cell

    return Formula(step), {"gates": torch.randn(128, 2048), "cell": torch.randn(128, 512)}


def box_iou() -> Built:
    def area(boxes: Tensor) -> Tensor:
        return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])

    def overlap(first: Tensor, second: Tensor) -> Tensor:
        low = torch.maximum(first[:, None, :2], second[None, :, :2])
        high = torch.minimum(first[:, None, 2:], second[None, :, 2:])
        sides = (high - low).clamp(min=0)
        shared = sides[..., 0] * sides[..., 1]
        return shared / (area(first)[:, None] + area(second)[None, :] - shared)

    def boxes() -> Tensor:
        corners = torch.rand(1000, 2)
        return torch.cat([corners, corners + 0.1 + torch.rand(1000, 2)], dim=1)

    return Formula(overlap), {"first": boxes(), "second": boxes()}


def lennard_jones() -> Built:
    def energy(points: Tensor) -> Tensor:
        offsets = points[:, None, :] - points[None, :, :]
        squared = (offsets * offsets).sum(dim=-1)
        inverse = torch.where(squared > 0, 1 / squared, 0.0)
        sixth = inverse * inverse * inverse
        return (4 * (sixth * sixth - sixth)).sum(dim=1)

    lattice = torch.cartesian_prod(*[torch.arange(10.0)] * 3)
    return Formula(energy), {"points": 1.1 * lattice + 0.1 * torch.rand(1000, 3)}


def small_mlp() -> Built:
    layers = nn.Linear(16, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, 4)
    return nn.Sequential(*layers), {"x": torch.randn(1, 16)}


BUILDERS: dict[str, Callable[[], Built]] = {
    "resnet18": lambda: torchvision_model("resnet18"),
    "resnet50": lambda: torchvision_model("resnet50"),
    "mobilenet_v2": lambda: torchvision_model("mobilenet_v2"),
    "efficientnet_b0": lambda: torchvision_model("efficientnet_b0", 203, 187),
    "regnet_y_400mf": lambda: torchvision_model("regnet_y_400mf", 211, 173),
    "squeezenet": lambda: torchvision_model("squeezenet1_1", 251, 199),
    "convnext_atto": lambda: timm_model("convnext_atto", 180, 236, ls_init_value=0.5),
    "minilm_int8": minilm,
    "vit_tiny": lambda: timm_model("vit_tiny_patch16_224", 208, 176, img_size=(208, 176)),
} | {
    builder.__name__: builder
    for builder in (
        *(minilm, gpt2_prefill, gpt2_decode, llama, matmul, attention, bias_gelu, add_layer_norm),
        *(softmax, lstm_gates, box_iou, lennard_jones, small_mlp),
    )
}


def build(name: str) -> Built:
    """The same weights and inputs in every process."""
    torch.manual_seed(0)
    with torch.no_grad():
        model, inputs = BUILDERS[name]()
    return model.eval().requires_grad_(False), inputs
