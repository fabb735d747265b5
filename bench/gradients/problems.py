"""The functions that are differentiated, with seeded weights and inputs."""

import runpy
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from bench.common.process import ROOT
from bench.common.workloads import build

HERE = Path(__file__).resolve().parent
PROGRAMS = ROOT / "tests" / "cases" / "programs"


@dataclass
class Problem:
    """The gradient of the first result's sum is taken with respect to `variables`."""

    function: Callable[..., Any]
    inputs: dict[str, Any]
    variables: dict[str, Tensor]
    script: Path | None = None

    def run(self, function: Callable[..., Any]) -> dict[str, Tensor]:
        result = function(*self.inputs.values())
        first = result[0] if isinstance(result, tuple) else result
        found = {"output_0": first}
        if self.variables:
            gradients = torch.autograd.grad(first.sum(), list(self.variables.values()))
            found |= {f"grad_{name}": value for name, value in zip(self.variables, gradients)}
        else:
            found["output_1"] = result[1]
        return found


class Weighted(nn.Module):
    """A plain sum would hide errors: after a layer norm it is nearly constant."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, weighting: Tensor, *inputs: Tensor) -> Any:
        return self.model(*inputs) * weighting


def move_off_kinks(model: nn.Module, inputs: dict[str, Tensor]) -> None:
    """Among millions of ReLU inputs a few are zero to within rounding, and which side those fall on
    changes a gradient by a percent. So each channel's bias shifts to put zero into a wide gap."""
    norms: list[nn.Module] = []

    def shift(_: nn.Module, arguments: tuple[Tensor]) -> Tensor:
        values = arguments[0][0].flatten(1).sort().values
        middles = (values[:, 1:] + values[:, :-1]) / 2
        best = (values.diff() - middles.abs() / 100).argmax(1, keepdim=True)
        offsets = middles.gather(1, best) * (values[:, :1] < 0) * (values[:, -1:] > 0)
        norms[-1].get_parameter("bias").sub_(offsets[:, 0])
        return arguments[0] - offsets[:, :, None]

    with ExitStack() as hooks:
        for layer in model.modules():
            if isinstance(layer, nn.BatchNorm2d):
                hooks.enter_context(layer.register_forward_hook(lambda x, *_: norms.append(x)))
            elif isinstance(layer, nn.ReLU):
                hooks.enter_context(layer.register_forward_pre_hook(shift))
        model(*inputs.values())


def network(name: str) -> Problem:
    model, inputs = build(name)
    for weight in model.parameters():
        weight.add_(0.001 * torch.randn_like(weight))  # the exporter merges equal weights
    move_off_kinks(model, inputs)
    inputs = {"weighting": torch.randn_like(model(*inputs.values())), **inputs}
    module = Weighted(model).eval().requires_grad_()
    return Problem(module, inputs, dict(module.named_parameters()))


def script(path: Path, inputs: dict[str, Any], *names: str) -> Problem:
    variables = {name: inputs[name].requires_grad_() for name in names}
    return Problem(runpy.run_path(str(path))["main"], inputs, variables, path)


def lennard_jones() -> Problem:
    lattice = torch.cartesian_prod(*[torch.arange(10.0)] * 3)
    points = (1.1 * lattice + 0.1 * torch.rand(1000, 3)).double()
    return script(HERE / "lennard_jones.py", {"points": points}, "points")


def lennard_jones_cutoff() -> Problem:
    points = lennard_jones().inputs["points"].detach()
    inputs = {"positions": points, "box": torch.full([3], 11.0).double(), "cutoff": 2.5}
    return script(PROGRAMS / "lennard_jones_energy.py", inputs, "positions")


def burgers_residual() -> Problem:
    inputs = {
        "points": torch.rand(4096, 2),
        "w1": torch.randn(8, 2),
        "b1": torch.randn(8) * 0.3,
        "w2": torch.randn(1, 8) * 0.4,
        "viscosity": 0.05,
    }
    return script(PROGRAMS / "burgers_residual.py", inputs, "w1", "b1", "w2")


def training_step() -> Problem:
    inputs = {"x": torch.randn(32, 16), "target": torch.randn(32, 4)}
    for layer, (before, after) in enumerate([(16, 64), (64, 64), (64, 4)], 1):
        inputs[f"w{layer}"] = torch.randn(after, before) / before**0.5
        inputs[f"b{layer}"] = torch.randn(after) * 0.1
    return script(HERE / "training_step.py", inputs)


def create(name: str) -> Problem:
    torch.manual_seed(0)
    scripts = lennard_jones, lennard_jones_cutoff, burgers_residual, training_step
    return next((make() for make in scripts if make.__name__ == name), None) or network(name)
