"""Modules that between them use what PyTorch's archives can hold."""

import enum
from dataclasses import dataclass, field
from typing import Dict, Final, List, NamedTuple, Optional, Tuple

import torch
import torch.nn.functional as F
import torchvision
from torch import Tensor, nn
from torch.export import Dim


@dataclass
class Case:
    module: nn.Module
    inputs: dict
    forms: str  # of: trace script freeze ir export core
    gradients: tuple = ()
    dynamic: dict | None = None
    other_inputs: dict = field(default_factory=dict)  # which it runs on, if not `inputs`
    ahead: bool = False
    widest: int = 8  # the bytes of the widest float that it computes in


class Convolutional(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(True), nn.MaxPool2d(2)
        ).to(memory_format=torch.channels_last)
        self.head = nn.Linear(8, 4)
        self.stem[1].running_mean.normal_()

    def forward(self, image):
        x = F.interpolate(self.stem(image), scale_factor=2.0, mode="bilinear")
        return self.head(F.dropout(F.adaptive_avg_pool2d(x, 1).flatten(1), 0.5, self.training))


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(4, 6, num_layers=2, batch_first=True, bidirectional=True)
        self.gru = nn.GRU(12, 5, batch_first=True)

    def forward(self, x):
        y, (h, c) = self.lstm(x)
        return self.gru(y)[0], (h, c)


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(20, 8)
        self.layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True, activation="gelu")
        self.head = nn.Linear(8, 20, bias=False)
        self.head.weight = self.embedding.weight

    def forward(self, tokens):
        return self.head(self.layer(self.embedding(tokens), src_key_padding_mask=tokens == 0))


class PaddedEncoder(nn.Module):
    """Without gradients, PyTorch takes a path through nested tensors."""

    def __init__(self):
        super().__init__()
        layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 2).requires_grad_(False)

    def forward(self, x, padding):
        return self.encoder(x, src_key_padding_mask=padding)


class Detector(nn.Module):
    def __init__(self):
        super().__init__()
        self.offsets = nn.Conv2d(2, 18, 3, padding=1)
        self.deformed = torchvision.ops.DeformConv2d(2, 3, 3, padding=1)

    def forward(self, image, boxes, scores):
        kept = torchvision.ops.nms(boxes, scores, 0.2)
        features = self.deformed(image, self.offsets(image))
        regions = F.pad(boxes[kept], [1, 0])
        pooled = torch.ops.torchvision.roi_align(features, regions, 0.5, 2, 3, -1, True)
        return pooled, kept, torch._shape_as_tensor(image)


class Experts(nn.Module):
    def __init__(self):
        super().__init__()
        self.weights = nn.Parameter(torch.randn(3, 4, 8))

    def forward(self, x, ends):
        return torch._grouped_mm(x, self.weights, ends)


class Pair(NamedTuple):
    value: Tensor
    count: int


class Mode(enum.Enum):
    ADD = 1
    MULTIPLY = 2


class Scaler:
    def __init__(self, factor: int):
        self.factor = factor

    def apply(self, x):
        return x * self.factor


class Controlled(nn.Module):
    limit: Final[float]

    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList([nn.Linear(3, 3), nn.Linear(3, 3)])
        self.register_buffer("total", torch.zeros(3))
        self.limit = 2.0
        self.table = {"shift": 0.5}
        self.mode = Mode.MULTIPLY
        self.scaler = Scaler(3)
        self.views = [torch.arange(4.0)[1:]]
        self.calls = 0

    def forward(
        self, x, steps: int = 4, mask: Optional[Tensor] = None
    ) -> Tuple[Tensor, Pair, float]:
        for layer in self.layers:
            x = layer(x).tanh()
        self.calls += 1 + int((torch.empty(2).random_(5, None) < 5).sum())
        with torch.no_grad():
            self.total += x.sum(0)
        for i in range(1, steps):
            if x.abs().sum() > self.limit * i:
                continue
            x = x * self.limit + max(i, 2)
        if mask is not None:
            x = x.masked_fill(mask, 0.0)
        if self.mode == Mode.MULTIPLY:
            x = Scaler(self.mode.value).apply(self.scaler.apply(x))
        rows: List[List[float]] = x.tolist()
        return (
            x[:, 1:] + self.table["shift"],
            Pair(self.total + self.views[0], self.calls),
            rows[0][0],
        )


class Containers(nn.Module):
    def forward(self, x, n: int):
        table: Dict[str, List[Tensor]] = {"even": [], "odd": []}
        for i, row in enumerate(x):
            table["odd" if i % 2 else "even"].append(row * float(i) ** 0.5)
        sizes = [s + n for s in x.shape]
        sizes.reverse()
        assert len(sizes) == 2, f"there are {len(sizes)} sizes"
        a, b = torch.stack(table["even"]).chunk(2, 1)
        return a * torch.tensor([[1.5]]), b, torch.zeros(sizes[:1], dtype=x.dtype, device=x.device)


class Functional(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(3, 3)
        self.register_buffer("calls", torch.ones(1))
        self.register_buffer("window", torch.arange(4.0)[1:], persistent=False)
        self.offset = torch.full((3,), 0.25)

    def forward(self, x, twice, scale: int):
        self.calls.add_(1)
        y = torch.cond(x.sum() > 0, lambda v: v.sin() + self.offset, lambda v: v.cos(), (x,))
        start = (torch.tensor(0), y)
        _, z = torch.while_loop(lambda i, v: v.abs().max() < 20, lambda i, v: (i + 1, v * 2), start)
        with torch.no_grad():
            peak = z.max(0).values
        return {
            "flat": self.linear(z).reshape(x.shape[0] * 3) + twice.sum() * scale * self.calls,
            "peak": peak.double() + self.window,
            "positive": x[x > 0].clamp(max=float("inf")),
            "half": x.shape[0] // 2,
            "part": x.split(2, 1)[1],
        }


def convolutional():
    return Case(
        Convolutional(),
        {"image": torch.randn(2, 3, 10, 12)},
        "trace script freeze export core",
        ("image",),
        {"image": {0: Dim("batch")}},
        {"image": torch.randn(3, 3, 10, 12)},
        ahead=True,
    )


def recurrent():
    inputs = {"x": torch.randn(2, 5, 4)}
    return Case(Recurrent(), inputs, "trace script export", ("x", "lstm.weight_hh_l0"), ahead=True)


def transformer():
    inputs = {"tokens": torch.tensor([[3, 7, 1, 0], [5, 5, 19, 2]])}
    others = {"tokens": torch.tensor([[3, 7, 0], [5, 19, 2]])}
    dynamic = {"tokens": {1: Dim.AUTO}}
    return Case(Transformer(), inputs, "trace script export", ("head.weight",), dynamic, others)


def padded_encoder():
    inputs = {"x": torch.randn(2, 4, 8), "padding": torch.arange(4) >= torch.tensor([[4], [2]])}
    return Case(PaddedEncoder(), inputs, "trace script")


def detector():
    corners = torch.rand(12, 2) * 8
    boxes = torch.cat([corners, corners + 2 + torch.rand(12, 2) * 5], 1)
    inputs = {"image": torch.randn(1, 2, 7, 8), "boxes": boxes, "scores": torch.rand(12)}
    return Case(Detector(), inputs, "script", ("image",))


def experts():
    inputs = {"x": torch.randn(7, 4), "ends": torch.tensor([3, 3, 7], dtype=torch.int32)}
    return Case(Experts(), inputs, "trace")


def controlled():
    return Case(
        Controlled(), {"x": torch.randn(2, 3), "steps": 5}, "script", ("x", "layers.1.bias")
    )


def containers():
    return Case(Containers(), {"x": torch.randn(5, 4), "n": 2}, "script ir", ("x",))


def functional():
    batch = Dim("batch", max=100)
    return Case(
        Functional(),
        {"x": torch.randn(4, 3), "twice": torch.randn(8), "scale": 3},
        "export core",
        ("linear.weight",),
        {"x": {0: batch}, "twice": {0: 2 * batch}, "scale": None},
        {"x": torch.randn(5, 3), "twice": torch.randn(10), "scale": 3},
    )


CASES = [convolutional, recurrent, transformer, controlled, containers, functional]
CASES += [padded_encoder, detector, experts]
