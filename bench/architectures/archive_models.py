"""More architectures, which are only saved as PyTorch's archives."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torchvision import models
from torchvision.models import detection
from torchvision.transforms import v2

from bench.architectures.models import DECODER, TEXT, picture, text, vision
from bench.common.export import Built


class Detections(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, image: Tensor) -> Tensor:
        if torch.jit.is_scripting():  # noqa: SIM108
            found = self.model([image])[1][0]
        else:
            found = self.model([image])[0]
        return torch.cat([field.flatten().float() / field.max() for field in found.values()])


class Packed(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(6, 8, batch_first=True, bidirectional=True)

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        packed = nn.utils.rnn.pack_padded_sequence(x, lengths, True, enforce_sorted=False)
        return nn.utils.rnn.pad_packed_sequence(self.lstm(packed)[0], True)[0]


def small_backbone() -> nn.Module:
    backbone: Any = nn.Sequential(nn.Conv2d(3, 8, 4, 4), nn.ReLU(), nn.Conv2d(8, 8, 2, 2))
    backbone.out_channels = 8
    return backbone


def region_detector(kind: Callable[..., nn.Module], **settings: Any) -> Built:
    anchors = detection.rpn.AnchorGenerator(((16, 32),), ((0.5, 1.0),))
    key = "anchor_generator" if kind is detection.RetinaNet else "rpn_anchor_generator"
    model = kind(small_backbone(), 3, min_size=64, max_size=96, **{key: anchors}, **settings)
    # The heads start so small that all scores would be near ties.
    for module in model.modules():
        if isinstance(module, nn.Conv2d):
            nn.init.kaiming_normal_(module.weight, a=1.0)
    return Detections(model), {"image": torch.rand(3, 64, 80)}


def layers(shape: tuple[int, ...], *modules: nn.Module) -> Built:
    return nn.Sequential(*modules), {"x": torch.randn(shape)}


def headless(model: Any) -> Any:
    """The head starts as zeros, which would prove nothing."""
    model.heads = nn.Identity()
    return model


ARCHIVE_ARCHITECTURES: dict[str, Callable[[], Built]] = {
    "vit": lambda: vision(
        nn.Sequential(headless(models.VisionTransformer(32, 8, 2, 2, 16, 32))), 32
    ),
    "convnext": lambda: vision(
        models.ConvNeXt(
            [models.convnext.CNBlockConfig(16, 24, 1), models.convnext.CNBlockConfig(24, None, 1)]
        )
    ),
    "mobilenet_v3": lambda: vision(models.mobilenet_v3_small()),
    "retinanet": lambda: region_detector(detection.RetinaNet, score_thresh=0.005),
    "faster_rcnn": lambda: region_detector(detection.FasterRCNN, rpn_post_nms_top_n_test=20),
    "mask_rcnn": lambda: region_detector(
        detection.MaskRCNN, rpn_post_nms_top_n_test=4, box_detections_per_img=3
    ),
    "transforms": lambda: (
        nn.Sequential(
            v2.Resize([20, 24]),
            v2.CenterCrop(16),
            v2.Normalize([0.4] * 3, [0.2] * 3),
            v2.Grayscale(),
        ),
        {"image": torch.rand(3, 33, 47)},
    ),
    "seq2seq": lambda: (
        nn.Transformer(16, 2, 1, 1, 32, batch_first=True),
        {"source": torch.randn(2, 7, 16), "target": torch.randn(2, 5, 16)},
    ),
    "packed_lstm": lambda: (
        Packed(),
        {"x": torch.randn(3, 5, 6), "lengths": torch.tensor([2, 5, 3])},
    ),
    "generator": lambda: layers(
        (2, 8, 5, 5),
        *(nn.ConvTranspose2d(8, 8, 4, 2, 1), nn.InstanceNorm2d(8, affine=True), nn.PReLU()),
        *(nn.ReflectionPad2d(1), nn.Conv2d(8, 8, 3)),
        *(nn.GroupNorm(2, 8), nn.PixelShuffle(2), nn.Upsample(scale_factor=1.5, mode="bicubic")),
        *(nn.LocalResponseNorm(2), nn.LPPool2d(2, 2), nn.Dropout2d(), nn.Softmax2d()),
    ),
    "t5": lambda: text(
        "t5",
        {"vocab_size": 200, "d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 1}
        | {"use_cache": False},
        decoder_input_ids=torch.randint(3, 200, (2, 5)),
    ),
    "gpt2": lambda: text(
        "gpt2", {"vocab_size": 200, "n_embd": 48, "n_layer": 2, "use_cache": False}
    ),
    "mixtral": lambda: text("mixtral", DECODER | {"num_local_experts": 4}),
    "mamba": lambda: text("mamba", TEXT | {"use_cache": False}),
    "dinov2": lambda: picture("dinov2", TEXT | {"patch_size": 16}),
}
