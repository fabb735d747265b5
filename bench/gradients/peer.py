"""PyTorch's side, in a worker process: it exports a problem, or times it."""

import json
from pathlib import Path

import torch
from torch import nn

from bench.common.export import export_onnx, save_arrays
from bench.common.inductor import require_vectorizing_inductor
from bench.common.irc import input_options
from bench.common.process import reset_peak_memory, resident_megabytes
from bench.common.timing import median_milliseconds
from bench.gradients.problems import create


def export(destination: str) -> None:
    """Writes the model, its inputs and eager PyTorch's results, and last of all irc's arguments."""
    folder = Path(destination)
    problem = create(folder.name)
    tensors = {name: x.detach() for name, x in problem.inputs.items() if torch.is_tensor(x)}
    save_arrays(folder / "inputs", tensors)
    model = problem.script or folder / "model.onnx"
    if isinstance(problem.function, nn.Module):
        export_onnx(model, problem.function, tensors, do_constant_folding=False)
    save_arrays(folder / "expected", problem.run(problem.function))
    files = {name: folder / "inputs" / f"{name}.npy" for name in tensors}
    arguments = [str(model), *input_options(problem.inputs | files)]
    if problem.variables:
        arguments += ["--grad", ",".join(problem.variables)]
    (folder / "arguments.json").write_text(json.dumps(arguments))


def measure(mode: str, name: str, threads: int, seconds: float) -> dict[str, float]:
    """The growth of memory counts from after the imports, and includes the variables."""
    torch.set_num_threads(threads)
    problem = create(name)
    held = sum(x.numel() * x.element_size() for x in problem.variables.values()) / 2**20
    reset_peak_memory()
    before = resident_megabytes() - held
    if mode == "compile":
        require_vectorizing_inductor()
    function = torch.compile(problem.function) if mode == "compile" else problem.function
    problem.run(function)
    median = median_milliseconds(lambda: problem.run(function), seconds)
    peak = resident_megabytes("VmHWM")
    return {"median_ms": median, "peak": peak, "growth": peak - before}
