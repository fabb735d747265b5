"""The peers' side. Each runs in a worker process of its own."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from bench.common.inductor import require_vectorizing_inductor
from bench.common.timing import median_milliseconds
from bench.numerics import programs
from bench.numerics.cases import CASES


def inputs_of(name: str) -> dict[str, Tensor]:
    torch.manual_seed(0)
    parameters = inspect.signature(getattr(programs, name)).parameters
    return dict(zip(parameters, CASES[name].inputs(), strict=True))


def torch_call(name: str, function: Callable[..., Any]) -> Callable[[], list[Tensor]]:
    """The call gives the program's results, and then the gradients of the first one's sum."""
    inputs = inputs_of(name)
    leaves = [inputs[key].requires_grad_() for key in CASES[name].gradients]

    def call() -> list[Tensor]:
        results = tree_leaves(function(**inputs))
        return [*results, *(torch.autograd.grad(results[0].sum(), leaves) if leaves else ())]

    return call


def jax_call(name: str, twin: Callable[..., Any]) -> Callable[[], object]:
    import jax

    jax.config.update("jax_enable_x64", True)
    arrays = [jax.numpy.asarray(tensor.numpy()) for tensor in inputs_of(name).values()]
    compiled = jax.jit(lambda *values: twin(jax, *values))
    return lambda: jax.block_until_ready(compiled(*arrays))


@cache
def prepared(peer: str, name: str, threads: int) -> Callable[[], object]:
    torch.set_num_threads(threads)
    function, twin = getattr(programs, name), CASES[name].in_jax
    if peer == "torch.compile":
        require_vectorizing_inductor()
        function = torch.compile(function)
    call = jax_call(name, twin) if peer == "JAX" and twin else torch_call(name, function)
    call()
    return call


def measure(peer: str, name: str, threads: int, seconds: float) -> float:
    return median_milliseconds(prepared(peer, name, threads), seconds)
