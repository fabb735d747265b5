"""Small models of many architectures, with random weights."""

from collections.abc import Callable
from typing import Any

import torch
import transformers
from torch import Tensor
from torchvision import models
from torchvision.models import detection
from torchvision.models.detection.anchor_utils import AnchorGenerator, DefaultBoxGenerator

from bench.common.export import Built, Formula

ENCODER = {
    "hidden_size": 48,
    "intermediate_size": 80,
    "num_attention_heads": 4,
    "num_hidden_layers": 2,
}
TEXT = ENCODER | {"vocab_size": 200, "pad_token_id": 1}
DECODER = TEXT | {"num_key_value_heads": 2, "use_cache": False}


def vision(model: torch.nn.Module, side: int = 64, key: str | None = None) -> Built:
    """Untrained statistics would let activations vanish, and the outputs prove nothing."""
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = None
    model.train()(torch.randn(4, 3, side, side))
    graph = Formula(lambda model, x: model(x) if key is None else model(x)[key], model)
    return graph, {"images": torch.randn(2, 3, side, side)}


def transformer(kind: str, settings: dict[str, Any], **inputs: Tensor) -> Built:
    """The initial weights would leave biases at zero and attention almost uniform."""
    config = transformers.AutoConfig.for_model(kind, **settings)
    model = transformers.AutoModel.from_config(config)
    for weight in model.parameters():
        weight += torch.randn_like(weight) * (
            0.1 if weight.dim() == 1 else weight[0].numel() ** -0.5
        )
    return Formula(lambda model, *values: model(**dict(zip(inputs, values)))[0], model), inputs


def text(kind: str, settings: dict[str, Any], **more: Tensor) -> Built:
    mask = torch.ones(2, 11, dtype=torch.int64)
    mask[1, 8:] = 0
    ids = torch.randint(3, 200, (2, 11))
    return transformer(kind, settings, input_ids=ids, attention_mask=mask, **more)


def picture(kind: str, settings: dict[str, Any]) -> Built:
    return transformer(kind, settings | {"image_size": 64}, pixel_values=torch.randn(2, 3, 64, 64))


def detector(kind: Any, **settings: Any) -> Built:
    """On a backbone of two layers. The number of boxes depends on data."""
    backbone: Any = torch.nn.Sequential(torch.nn.Conv2d(3, 16, 8, 8), torch.nn.ReLU())
    backbone.out_channels = [16] if kind is detection.ssd.SSD else 16
    model = kind(backbone, num_classes=3, **settings)
    graph = Formula(lambda model, images: tuple(model([images[-1]])[0].values()), model)
    return graph, {"images": torch.rand(2, 3, 80, 100)}


ARCHITECTURES: dict[str, Callable[[], Built]] = {
    "alexnet": lambda: vision(models.alexnet().features, 95),
    "densenet": lambda: vision(models.DenseNet(8, (2, 2, 2, 2), 16)),
    "googlenet": lambda: vision(models.googlenet(aux_logits=False, init_weights=False), 96),
    "lraspp": lambda: vision(
        models.segmentation.lraspp_mobilenet_v3_large(weights_backbone=None), key="out"
    ),
    "mnasnet": lambda: vision(models.mnasnet0_5()),
    "resnext": lambda: vision(
        models.ResNet(models.resnet.Bottleneck, [1, 1, 1, 1], groups=8, width_per_group=4)
    ),
    "shufflenet_v2": lambda: vision(models.shufflenet_v2_x0_5()),
    "swin": lambda: vision(models.SwinTransformer([4, 4], 24, [2, 2], [2, 4], [7, 7])),
    "albert": lambda: text("albert", TEXT | {"embedding_size": 16}),
    "bart": lambda: text(
        "bart",
        {"vocab_size": 200, "d_model": 64, "encoder_layers": 1, "decoder_layers": 1}
        | {"encoder_ffn_dim": 96, "decoder_ffn_dim": 96, "use_cache": False},
        decoder_input_ids=torch.randint(3, 200, (2, 5)),
    ),
    "bloom": lambda: text("bloom", {"vocab_size": 200, "hidden_size": 48, "use_cache": False}),
    "deberta_v2": lambda: text(
        "deberta-v2",
        TEXT | {"relative_attention": True, "position_buckets": 8, "pos_att_type": ["p2c", "c2p"]},
    ),
    "gemma2": lambda: text("gemma2", DECODER | {"head_dim": 12, "sliding_window": 4}),
    "gpt_neox": lambda: text("gpt_neox", TEXT | {"hidden_size": 64, "use_cache": False}),
    "mpnet": lambda: text("mpnet", TEXT),
    "qwen2": lambda: text("qwen2", DECODER),
    "roberta": lambda: text("roberta", TEXT),
    "clip_vision": lambda: picture("clip_vision_model", ENCODER | {"patch_size": 16}),
    "segformer": lambda: picture("segformer", {"depths": [1, 1, 1, 1]}),
    "wav2vec2": lambda: transformer(
        "wav2vec2", ENCODER | {"conv_dim": [24] * 7}, input_values=torch.randn(2, 4000)
    ),
}

# These are only exported to ONNX, and the dynamo exporter cannot trace them.
DETECTORS: dict[str, Callable[[], Built]] = {
    "mask_rcnn": lambda: detector(
        detection.MaskRCNN,
        min_size=96,
        rpn_anchor_generator=AnchorGenerator(((16, 48),)),
        rpn_post_nms_top_n_test=30,
        box_detections_per_img=8,
    ),
    "ssd": lambda: detector(
        detection.ssd.SSD,
        anchor_generator=DefaultBoxGenerator([[2]]),
        size=(96, 96),
        detections_per_img=10,
    ),
}
