"""Runs in a process for each model, since their packages change PyTorch's settings."""

import copy
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import irjit
import torch
from torch.utils._pytree import tree_leaves

from bench.common.example import Array, relative_error, require_accuracy
from bench.common.process import reset_peak_memory, resident_megabytes
from bench.common.timing import best_of_rounds, median_milliseconds
from bench.potentials.models import MODELS, mace_calls

TOLERANCE = 1e-4


def results(model: Callable[..., Any], arguments: tuple[Any, ...]) -> list[Array]:
    """The model's tensors, or its energy and that energy's gradient if an argument asks for one."""
    arguments = copy.deepcopy(arguments)
    leaves = [x for x in tree_leaves(arguments) if torch.is_tensor(x) and x.requires_grad]
    result = model(*arguments)
    if leaves:
        energy = result["inferred_total_energy"] if isinstance(result, dict) else result[1]
        result = energy, torch.autograd.grad(energy.sum(), leaves)
    return [x.detach().numpy() for x in tree_leaves(result) if x is not None]


def compare(path: str, seconds: float, rounds: int) -> list[float]:
    """The milliseconds of irjit and of PyTorch, for the last of three sizes."""
    torch.set_num_threads(1)
    torch.manual_seed(0)
    theirs, calls = MODELS[Path(path).name](path)
    ours = irjit.Engine(threads=1).load(path)
    for arguments in calls:
        require_accuracy(
            relative_error(results(ours, arguments), results(theirs, arguments)), TOLERANCE
        )
    runs = [partial(results, model, calls[-1]) for model in (ours, theirs)]
    return best_of_rounds([partial(median_milliseconds, run, seconds) for run in runs], rounds)


def mace_growth(path: str, sides: list[int]) -> list[list[float]]:
    """For each cube of cells: its atoms, and a call's milliseconds and megabytes for each atom."""
    rows = []
    for side in sides:
        *smaller, arguments = mace_calls([(2, 2, 1), (3, 2, 1), (side, side, side)])
        model, atoms = irjit.Engine(threads=1).load(path), 8 * side**3
        for call in smaller:  # so that the sizes are symbolic
            results(model, call)
        reset_peak_memory()
        before = resident_megabytes()
        milliseconds = median_milliseconds(partial(results, model, arguments), 0)
        rows.append([atoms, milliseconds / atoms, (resident_megabytes("VmHWM") - before) / atoms])
    return rows
