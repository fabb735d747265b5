"""A busy host of the Python package.

It serves changing sizes from compiled and interpreted code, trains, and loads and destroys models
of each format.
"""

import math
import random
import warnings
from pathlib import Path

import irjit
import torch

from bench.common.export import export_onnx

WIDTH = 256
SCRIPT = """
import torch

def attend(x):
    return (x @ x.T).softmax(-1) @ x

def halve(x):
    while x.shape[0] > 1 and x.abs().sum() > 0:
        x = torch.tanh(x[::2] * 1.5)
        x = x.unsqueeze(1) if x.dim() < 4 else x
    return x

def named(x, name: str):
    return x * torch.arange(20000 + int(name)).cumsum(0)[:x.shape[1]]

def loss(x, w):
    for _ in range(3):
        x = torch.tanh(x @ w)
    return x.square().mean()
"""


def save_models(folder: Path) -> list[Path]:
    layers = torch.nn.Linear(WIDTH, 2048), torch.nn.GELU(), torch.nn.Linear(2048, WIDTH)
    model, inputs = torch.nn.Sequential(*layers).eval(), (torch.randn(8, WIDTH),)
    paths = [folder / f"model.{extension}" for extension in ("onnx", "pt", "pt2")]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        export_onnx(paths[0], model, {"x": inputs[0]}, dynamic_axes={"x": {0: "rows"}})
        torch.jit.save(torch.jit.trace(model, inputs), paths[1])
        shapes = ({0: torch.export.Dim("rows")},)
        torch.export.save(torch.export.export(model, inputs, dynamic_shapes=shapes), paths[2])
    return paths


class Host:
    def __init__(self, folder: Path, threads: int) -> None:
        self.random = random.Random(0)
        self.threads = threads
        self.paths = save_models(folder)
        self.engine = irjit.Engine(threads=threads, cache_folder=folder / "cache")
        module = self.engine.parse(SCRIPT, "soak.py")
        self.functions = {name: module.function(name) for name in module.function_names}
        self.weight = (torch.randn(WIDTH, WIDTH) / math.sqrt(WIDTH)).requires_grad_()
        self.data = torch.randn(4096, WIDTH)

    def rows(self, most: int) -> torch.Tensor:
        return self.data[: round(math.exp(self.random.uniform(math.log(2), math.log(most))))]

    def serve(self) -> None:
        self.functions["attend"](self.rows(2048))
        self.functions["halve"](self.rows(4096))

    def train(self) -> None:
        self.functions["loss"](self.rows(4096), self.weight).backward()
        assert self.weight.grad is not None
        with torch.no_grad():
            self.weight += 0.01 * self.weight.grad
        self.weight.grad = None

    def visit(self, engine: irjit.Engine) -> None:
        model = engine.load(self.random.choice(self.paths))
        for _ in range(2):
            model(self.rows(512))

    def round(self, number: int) -> None:
        for _ in range(10):
            self.serve()
            self.train()
        self.functions["named"](self.rows(64), str(number))
        is_own = number % 4 == 0
        self.visit(irjit.Engine(threads=self.threads, cache_folder="") if is_own else self.engine)
