"""Saves a model in all three forms, with its inputs and PyTorch's result."""

from pathlib import Path

import torch
from torch import Tensor, nn

from bench.common import workloads
from bench.common.export import export_onnx, numbered, save_example


class Recurrent(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(128, 256, num_layers=2)

    def forward(self, x: Tensor) -> Tensor:
        outputs: Tensor = self.lstm(x)[0]
        return outputs


class Controlled(nn.Module):
    """Applies a layer until its result is small. Buffers hold the scale and the limit."""

    def __init__(self) -> None:
        super().__init__()
        self.layer = nn.Linear(256, 256, bias=False)
        self.scale = nn.Buffer(torch.rand(256) + 0.5)
        self.limit = nn.Buffer(torch.tensor(1e-3))

    def is_large(self, x: Tensor) -> Tensor:
        return x.abs().max() > self.limit

    def step(self, x: Tensor) -> Tensor:
        return torch.tanh(self.layer(x * self.scale))

    def forward(self, x: Tensor) -> Tensor:
        while bool(self.is_large(x)):
            x = self.step(x)
        return x


class ExportableControlled(Controlled):
    def forward(self, x: Tensor) -> Tensor:
        result: Tensor = torch.while_loop(
            lambda v: self.is_large(v), lambda v: (self.step(v),), (x,)
        )[0]
        return result


def build(name: str) -> tuple[nn.Module, nn.Module, dict[str, Tensor]]:
    """The model, its form for torch.export, and its inputs."""
    torch.manual_seed(0)
    if name == "controlled":
        scripted, exportable = Controlled(), ExportableControlled()
        exportable.load_state_dict(scripted.state_dict())
        return scripted.eval(), exportable.eval(), {"x": torch.randn(32, 256)}
    is_lstm = name == "lstm"
    model, inputs = (
        (Recurrent(), {"x": torch.randn(64, 8, 128)}) if is_lstm else workloads.build(name)
    )
    return model.eval(), model, inputs


def export(destination: str) -> None:
    folder = Path(destination)
    folder.mkdir(parents=True, exist_ok=True)
    model, exportable, inputs = build(folder.name)
    arguments = tuple(inputs.values())
    is_scripted = model is not exportable
    scripted = torch.jit.script(model) if is_scripted else torch.jit.trace(model, arguments)
    scripted.save(str(folder / "model.pt"))
    torch.export.save(torch.export.export(exportable, arguments), folder / "model.pt2")
    export_onnx(folder / "model.onnx", scripted if is_scripted else model, inputs)
    save_example(folder, model, numbered(inputs))
