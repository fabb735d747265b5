"""The ATen calls that make_fx records for the derivatives of OpInfo's samples, each as a script.

Forces, Jacobians and Hessians are exported as such graphs, with or without the core decompositions.
"""

import contextlib

import dispatched
import samples
import torch
from torch._decomp import core_aten_decompositions
from torch.func import functionalize, grad, hessian, jacfwd
from torch.utils._pytree import tree_map_only

LARGEST_INPUT = 200


def materialized(x):
    return torch.zeros(x.shape, dtype=x.dtype, device=x.device) if x._is_zerotensor() else x


class DecomposingRecorder(dispatched.Recorder):
    """Records each call, and also the calls that its decomposition makes."""

    def __init__(self, decompositions):
        super().__init__()
        self.decompositions = decompositions

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        # Here PyTorch's kernels would read the memory that a symbolic zero does not have.
        args = tree_map_only(torch.Tensor, materialized, args)
        if func in self.decompositions and not func._schema.is_mutable:
            with self, contextlib.suppress(Exception):
                self.decompositions[func](*args, **(kwargs or {}))
        return super().__torch_dispatch__(func, types, args, kwargs)


def small_samples(op, dtype):
    if not op.supports_autograd:
        return []
    found = [x for x in samples.plain_samples(op, dtype) if torch.is_tensor(x.input)]
    found = [x for x in found if x.input.is_floating_point() and x.input.numel() > 1]
    found.sort(key=lambda x: x.input.numel())
    return [x for x in found if x.input.numel() <= LARGEST_INPUT] or found[:1]


def calls_of(op, sample, decompositions):
    values = [sample.input, *sample.args]
    varied = [k for k, x in enumerate(values) if torch.is_tensor(x) and x.is_floating_point()]

    def loss(*operands):
        given = dict(enumerate(values)) | dict(zip(varied, operands))
        results = samples.flatten(op(*given.values(), **sample.kwargs))
        return sum(x.sin().sum() for x in results if torch.is_tensor(x) and x.is_floating_point())

    def plain_derivatives(*operands):
        leaves = [x.detach().requires_grad_(k == 0) for k, x in enumerate(operands)]
        first = torch.autograd.grad(loss(*leaves), leaves[0], create_graph=True)[0]
        return torch.autograd.grad(first.square().sum(), leaves[0])

    gradient = grad(loss, tuple(range(len(varied))))
    transforms = [gradient, functionalize(gradient, remove="mutations_and_views")]
    transforms += [plain_derivatives]
    transforms += [jacfwd(loss), hessian(loss)] if sample.input.numel() <= LARGEST_INPUT else []
    recorder = DecomposingRecorder(decompositions)
    for transform in transforms:
        with recorder, contextlib.suppress(Exception):
            transform(*[values[k] for k in varied])
    return recorder.calls


def records(most, seed):
    decompositions = dict(core_aten_decompositions().items())
    chosen = samples.chosen_samples([torch.float64], small_samples, most, seed)
    calls = ((calls_of(op, sample, decompositions), turn) for op, sample, _, turn in chosen)
    return dispatched.records_of_calls(calls, most)
