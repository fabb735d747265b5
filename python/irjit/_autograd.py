"""Joins irjit's tape to PyTorch's. A backward pass is recorded in the same way as a call, so
gradients of any order work."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch.autograd import forward_ad

from . import _capi
from ._arguments import Arguments, Change, Detail, describe_caller
from ._capi import Error, Handle, library
from ._values import (
    from_scalar,
    from_torch,
    gradients,
    is_live,
    make_container,
    mark,
    tensors_in,
    to_python,
    to_torch,
)

_PLAIN, _MARKED, _LEAF, _INTERIOR = "pmli"

# Whether the backward pass that is running has retain_graph. Early versions cannot say.
_retains_graph = getattr(torch._C._autograd, "_get_current_graph_task_keep_graph", lambda: True)
_is_wrapped = torch._C._functorch.is_functorch_wrapped_tensor


def role_of(tensor: torch.Tensor) -> str:
    """Fails on a tensor that is more than its memory and its place in the backward graph."""
    is_subclass = type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
    if is_subclass or _is_wrapped(tensor) or torch._is_functional_tensor(tensor):
        raise Error(
            "irjit cannot take a tensor that torch.func or a subclass has wrapped; "
            "use torch.func inside the script, or torch.compile",
            "unsupported",
        )
    if forward_ad._current_level >= 0 and forward_ad.unpack_dual(tensor).tangent is not None:
        raise Error(
            "irjit cannot take a tensor with a tangent; use torch.func.jvp inside the script",
            "unsupported",
        )
    if not tensor.requires_grad:
        return _PLAIN
    base = tensor._base
    is_leaf = tensor.is_leaf or (base is not None and base.is_leaf and base.requires_grad)
    return _LEAF if is_leaf else _INTERIOR


def _refuse_tracing() -> None:
    has_modes = torch._C._len_torch_dispatch_stack() > 0
    proxy = has_modes and torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.PROXY)
    if proxy or torch._C._is_tracing():
        raise Error("a trace would record the result of an irjit call as a constant", "unsupported")


def _pass_grads(given: Arguments) -> Handle:
    parts = []
    for number in list(given.tensors):
        tensor = given.objects[number]
        if tensor.retains_grad and tensor.grad is not None:
            raise Error(
                "a script cannot share the .grad of a tensor that is no leaf", "unsupported"
            )
        if tensor.is_leaf and tensor.grad is not None:
            parts += [from_scalar(number), given.convert(tensor.grad)]
    return make_container(_capi.DICT, parts)


def _is_differentiable(tensor: torch.Tensor) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def prepare(given: Arguments, detail: Detail, sources: list[Handle] | None) -> Handle:
    """Puts tensors on irjit's tape, and describes them. The `sources` are there already."""
    _refuse_tracing()
    grads = _pass_grads(given) if detail else None
    grad_enabled = torch.is_grad_enabled() or sources is not None
    marks_all = detail == Detail.HISTORY
    given.may_join = sources is None
    records = grad_enabled and given.may_join
    for number, handle in given.tensors.items():
        role = given.roles[number]
        if role == _PLAIN and sources and handle in sources:
            given.roles[number] = _INTERIOR
        elif role == _PLAIN and marks_all and _is_differentiable(given.objects[number]):
            given.roles[number] = _MARKED
            mark(handle)
            given.joins_autograd = given.may_join
        elif role != _PLAIN and (records or marks_all):
            mark(handle)
            given.joins_autograd = given.may_join
    if given.joins_autograd:
        # No version counter would show that these have changed before the backward pass.
        for handle in given.arrays.values():
            library.irjit_tensor_set_transient(handle)
        for number, handle in given.tensors.items():
            if given.objects[number].is_inference():
                library.irjit_tensor_set_transient(handle)
    roles = "".join(given.roles)
    return describe_caller(roles, grad_enabled, torch.is_autocast_enabled("cpu"), grads)


class _Record:
    """The inputs of one record of irjit's tape: handles, and the tensors that they stand for."""

    def __init__(self, handles: list[Handle], tensors: list[torch.Tensor]) -> None:
        self.handles = handles
        self.tensors = tensors
        self.node_count = 0
        self._follows_state = False
        self.note_versions()

    def follow_state(self) -> None:
        """The outputs then require a gradient whatever the arguments do, but cannot give one."""
        self._follows_state = True
        self.tensors.append(torch.zeros((), requires_grad=True))

    def note_versions(self) -> None:
        self._versions = [
            (handle, tensor, tensor._version)
            for handle, tensor in zip(self.handles, self.tensors)
            if not tensor.is_inference()
        ]

    def attach(
        self, outputs: Sequence[Handle | None], unused: Iterable[torch.Tensor] = ()
    ) -> Sequence[torch.Tensor | None]:
        if not any(map(is_live, outputs)):
            return [to_torch(output) if output else None for output in outputs]
        self.node_count += 1
        left_out = set(map(id, unused))
        edges = [None if id(tensor) in left_out else tensor for tensor in self.tensors]
        with torch.enable_grad():
            return _Node.apply(self, outputs, *edges)

    def pull_back(
        self, outputs: list[Handle], seeds: list[torch.Tensor], is_wanted: Sequence[bool]
    ) -> Sequence[torch.Tensor | None]:
        if self._follows_state:
            raise Error(
                "the gradient goes back into an earlier call, through a global or the module's "
                "state; detach that, or pass it as an argument",
                "unsupported",
            )
        changed = [handle for handle, at, version in self._versions if at._version != version]
        for handle in changed:
            library.irjit_tensor_note_write(handle)
        create_graph = torch.is_grad_enabled()
        seed_handles = []
        for seed in seeds:
            role = role_of(seed)
            seed_handles.append(from_torch(seed))
            if create_graph and role != _PLAIN:
                mark(seed_handles[-1])
        wanted = [wants and is_live(handle) for handle, wants in zip(self.handles, is_wanted)]
        inputs = [handle for handle, wants in zip(self.handles, wanted) if wants]
        retains = self.node_count > 1 or _retains_graph()
        try:
            results = gradients(
                outputs, seed_handles, inputs, retain_graph=retains, create_graph=create_graph
            )
        except Error as error:
            if not changed or "has written that tensor" not in str(error):
                raise
            needs = str(error).partition(", but ")[0]
            raise Error(f"{needs}, but it has been modified by an inplace operation") from None
        each = iter(results)
        found = [next(each) if wants else None for wants in wanted]
        if create_graph:
            return _Record(self.handles + seed_handles, self.tensors + seeds).attach(found)
        return [to_torch(handle) if handle else None for handle in found]


class _Node(torch.autograd.Function):
    """Gives `outputs`, which irjit has computed, a place in PyTorch's graph."""

    @staticmethod
    def forward(
        context: Any, record: _Record, outputs: Sequence[Handle | None], *_: torch.Tensor | None
    ) -> tuple[torch.Tensor | None, ...]:
        context.record = record
        context.outputs = [output if is_live(output) else None for output in outputs]
        context.set_materialize_grads(False)
        results = tuple(to_torch(output) if output else None for output in outputs)
        context.mark_non_differentiable(
            *(at for at, live in zip(results, context.outputs) if at is not None and not live)
        )
        return results

    @staticmethod
    def backward(context: Any, *seeds: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        if all(seed is None for seed in seeds):
            return (None,) * len(context.needs_input_grad)
        if context.record is None:
            raise Error(
                "Trying to backward through the graph a second time, but an earlier pass has "
                "freed what the call saved; give retain_graph=True to every pass but the last"
            )
        seeded = [pair for pair in zip(context.outputs, seeds) if pair[0] and pair[1] is not None]
        outputs, tensors = map(list, zip(*seeded))
        found = context.record.pull_back(outputs, tensors, context.needs_input_grad[2:])
        if not _retains_graph():
            context.record = context.outputs = None
        return (None, None, *found)


def finish(given: Arguments, result: int, report: int | None) -> Any:
    tensors: list[object] = []
    outline = to_python(report, tensors.append) if report else []
    follows_state = given.may_join and any(change[0] == "state" for change in outline)
    if not (given.joins_autograd or follows_state):
        value = to_python(result, to_torch)
        changes = to_python(report, to_torch) if report and tensors else outline
        return _apply(given, changes, value, None) if changes else value
    unused = []
    for kind, number, detail in outline:
        if kind == "unused":
            unused.append(given.objects[number])
        elif kind == "requires_grad" and detail:
            given.objects[number].requires_grad_()
    record = _Record([*given.tensors.values()], [given.objects[at] for at in given.tensors])
    if follows_state:
        record.follow_state()
    outputs = iter(record.attach(tensors_in(result), unused))
    value = to_python(result, lambda _: next(outputs))
    if report:
        # A node of their own keeps the result from seeming to depend on all that these do.
        details = iter(record.attach(tensors_in(report)))
        value = _apply(given, to_python(report, lambda _: next(details)), value, record)
        record.note_versions()
    return value


def _apply(given: Arguments, changes: list[Change], result: Any, record: _Record | None) -> Any:
    result = given.apply(changes, result)
    if any(kind == "source" for kind, _, _ in changes):
        _pass_gradients_on(given, changes)
    for kind, number, detail in changes:
        tensor = given.objects[number]
        if number not in given.tensors:
            continue
        has_history = given.roles[number] == _INTERIOR and not tensor.is_leaf
        if record and has_history and kind in ("write", "reshape", "permute", "requires_grad"):
            # A gradient of a gradient has to find the history that the tensor is about to lose.
            record.tensors = [at.clone() if at is tensor else at for at in record.tensors]
        if kind == "write":
            _note_write(tensor, detail, record is not None)
        elif kind in ("reshape", "permute"):
            view = tensor.detach().view(detail) if kind == "reshape" else tensor.permute(detail)
            with torch.set_grad_enabled(has_history and torch.is_grad_enabled()):
                tensor.as_strided_(view.shape, view.stride(), view.storage_offset())
        elif kind == "data":
            tensor.data = detail.detach()
        elif kind == "requires_grad" and detail != tensor.requires_grad:
            tensor.requires_grad_(detail) if tensor.is_leaf else tensor.detach_()
        elif kind == "grad" and (tensor.is_leaf or given.resolve(detail) is None):
            tensor.grad = given.resolve(detail)
    return result


def _note_write(tensor: torch.Tensor, content: torch.Tensor | None, is_recorded: bool) -> None:
    """The elements are in place already. `content` is the same, with their history."""
    if content is not None and is_recorded:
        with torch.enable_grad():
            tensor.copy_(content)
    elif tensor.grad_fn is not None and content is not None and torch.is_grad_enabled():
        raise Error("value_and_grad cannot write a tensor that has a history", "unsupported")
    elif not tensor.is_inference():
        torch.autograd.graph.increment_version(tensor)


def _ancestors(tensor: torch.Tensor) -> set[Any]:
    found: set[Any] = set()
    pending: list[Any] = [tensor.grad_fn]
    while pending:
        for node, _ in pending.pop().next_functions:
            if node is not None and node not in found:
                found.add(node)
                pending.append(node)
    return found


def _pass_gradients_on(given: Arguments, changes: list[Change]) -> None:
    """A backward pass inside the script stops at its arguments, where PyTorch's would go on."""

    def reported(wanted: str) -> dict[int, Any]:
        return {number: detail for kind, number, detail in changes if kind == wanted}

    grads = {number: given.resolve(detail) for number, detail in reported("grad").items()}
    for number in reported("source"):
        tensor = given.objects[number]
        if tensor._backward_hooks or tensor._post_accumulate_grad_hooks:
            raise Error("a gradient in a script cannot run a tensor's hooks", "unsupported")
    crossed = [at for at in reported("crossed") if not given.objects[at].is_leaf]
    for number in crossed:
        others = [given.objects[at] for at in reported("source") if at != number]
        edges = {
            torch.autograd.graph.get_gradient_edge(at).node for at in others if at.requires_grad
        }
        is_rewritten = grads.get(number) is not None and number in reported("write")
        if is_rewritten or (edges and edges & _ancestors(given.objects[number])):
            raise Error(
                "the script takes a gradient through the history of an argument, which it cannot "
                "see; compute that argument in the script",
                "unsupported",
            )
    onward = {at: grad for at, grad in grads.items() if grad is not None}
    onward = {at: grad for at, grad in onward.items() if not given.objects[at].is_leaf}
    if onward:
        tensors = [given.objects[at] for at in onward]
        create_graph = any(grad.requires_grad for grad in onward.values())
        torch.autograd.backward(tensors, [*onward.values()], True, create_graph)
