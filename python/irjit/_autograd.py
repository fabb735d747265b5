"""Joins irjit's tape to PyTorch's. A backward pass is recorded in the same way as a call, so
gradients of any order work."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from ._capi import Handle, check, library
from ._values import copy_tensor, from_torch, gradients, tensors_in, to_python, to_torch


class _Recorded(torch.autograd.Function):
    """Gives `outputs`, which irjit has computed from `inputs`, the handles on `tensors`."""

    @staticmethod
    def forward(
        context: Any, inputs: list[Handle], outputs: list[Handle | None], *tensors: torch.Tensor
    ) -> tuple[torch.Tensor | None, ...]:
        context.inputs = inputs
        context.outputs = outputs
        # irjit's record shares memory with these, and PyTorch notices if they are written.
        context.save_for_backward(*tensors)
        context.set_materialize_grads(False)
        results = tuple(to_torch(copy_tensor(output)) if output else None for output in outputs)
        context.mark_non_differentiable(
            *(result for result, output in zip(results, outputs) if output and not _is_live(output))
        )
        return results

    @staticmethod
    def backward(context: Any, *seeds: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        tensors = context.saved_tensors
        seeded = [
            (output, seed)
            for output, seed in zip(context.outputs, seeds)
            if seed is not None and _is_live(output)
        ]
        if not seeded:
            return (None,) * (2 + len(tensors))
        outputs, seed_tensors = map(list, zip(*seeded))
        seed_handles = [from_torch(seed) for seed in seed_tensors]
        create_graph = torch.is_grad_enabled()
        if create_graph:
            _mark(seed_handles, seed_tensors)
        wanted = [handle for handle in context.inputs if _is_live(handle)]
        given = iter(gradients(outputs, seed_handles, wanted, create_graph))
        found = [next(given) if _is_live(handle) else None for handle in context.inputs]
        if create_graph:
            operands = context.inputs + seed_handles
            return (None, None, *_Recorded.apply(operands, found, *tensors, *seed_tensors))
        return (None, None, *(to_torch(handle) if handle else None for handle in found))


def _is_live(handle: Handle | None) -> bool:
    return bool(handle and library.irjit_tensor_requires_grad(handle))


def _mark(handles: Sequence[Handle], tensors: Sequence[torch.Tensor]) -> None:
    for handle, tensor in zip(handles, tensors):
        if tensor.requires_grad:
            check(library.irjit_tensor_set_requires_grad(handle, True))


def call_with_torch(
    call: Callable[[], Handle], handles: list[Handle], tensors: list[torch.Tensor]
) -> Any:
    if not (torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors)):
        return to_python(call(), to_torch)
    _mark(handles, tensors)
    result = call()
    outputs = iter(_Recorded.apply(handles, tensors_in(result), *tensors))
    return to_python(result, lambda _: next(outputs))
