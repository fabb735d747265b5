"""The arguments of one call: on their way in, and what the function has changed on its way back.

The library numbers the tensors and containers among them in the order of a depth-first walk. It
gets one letter for each, its role, and reports changes by those numbers. See docs/c-api.md."""

import enum
import functools
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _capi
from ._capi import Error, Handle, library
from ._values import (
    from_dlpack,
    from_numpy,
    from_scalar,
    from_torch,
    make_container,
    mark,
    to_numpy,
    to_python,
)
from ._views import with_views

FOREIGN = "-"

# A kind, the number of an object, and a value that depends on the kind.
Change = tuple[str, int, Any]


class Detail(enum.IntEnum):
    """How much of autograd's state a function is given."""

    VALUES = 0
    GRADS = 1  # also each `.grad`, and the grad mode
    HISTORY = 2  # and every float tensor is on the tape, since it may come to require a gradient


@functools.lru_cache(maxsize=256)
def _settings(grad_enabled: bool, dtype: object, autocasts: bool, roles: str) -> list[Handle]:
    code = _capi.DTYPES[str(dtype).removeprefix("torch.")]
    name = library.irjit_dtype_name(code).decode()
    return [from_scalar(value) for value in (grad_enabled, name, autocasts, roles)]


@functools.lru_cache(maxsize=256)
def _description(grad_enabled: bool, dtype: object, autocasts: bool, roles: str) -> Handle:
    settings = _settings(grad_enabled, dtype, autocasts, roles)
    return make_container(_capi.TUPLE, [*settings, from_scalar(None)])


def describe_caller(
    roles: str, grad_enabled: bool = True, autocasts: bool = False, grads: Handle | None = None
) -> Handle:
    torch = sys.modules.get("torch")
    dtype = torch.get_default_dtype() if torch else "float32"
    if grads is None:
        return _description(grad_enabled, dtype, autocasts, roles)
    return make_container(_capi.TUPLE, [*_settings(grad_enabled, dtype, autocasts, roles), grads])


@functools.cache
def _autograd() -> Any:
    """Imported late, since the package works without PyTorch."""
    from . import _autograd

    return _autograd


class Arguments:
    def __init__(self) -> None:
        self.inputs: list[Handle | None] = []
        self.objects: list[Any] = []
        self.roles: list[str] = []
        self.tensors: dict[int, Handle] = {}  # torch's, each by the first of its numbers
        self.arrays: dict[int, Handle] = {}  # all others
        self.may_join = False  # PyTorch's autograd, which value_and_grad stays out of
        self.joins_autograd = False
        self._known: dict[int, Handle] = {}
        self._copies: dict[int, Any] = {}  # of unshareable objects, by id; None if read-only
        self._containers: list[tuple[Handle, Any, list[Handle]]] = []  # with their items

    def add(self, value: Any) -> None:
        self.inputs.append(self.convert(value))

    def leave_out(self, is_weight: bool) -> None:
        self.inputs.append(None)
        if is_weight:
            self._number(None)

    def convert(self, value: Any) -> Handle:
        if isinstance(value, (complex, np.complexfloating)):
            value = np.array(value, dtype=np.complex128)
        if isinstance(value, np.ndarray):
            handle = self.arrays[self._number(value)] = from_numpy(self._shareable(value))
            return handle
        torch = sys.modules.get("torch")
        if torch and isinstance(value, torch.Tensor):
            return self._convert_torch(value)
        if isinstance(value, (list, tuple)):
            self._number(value)
            kind = _capi.LIST if isinstance(value, list) else _capi.TUPLE
            items = [self.convert(item) for item in value]
            return self._keep(make_container(kind, items), value, items)
        if isinstance(value, dict):
            self._number(value)
            parts = [self.convert(part) for entry in value.items() for part in entry]
            return self._keep(make_container(_capi.DICT, parts), value, parts[1::2])
        if hasattr(value, "__dlpack__"):
            handle, is_shared = from_dlpack(value)
            self.arrays[self._number(value)] = handle
            if not is_shared:
                self._copies[id(value)] = None
            return handle
        return from_scalar(value)

    def _keep(self, container: Handle, value: Any, items: list[Handle]) -> Handle:
        self._containers.append((container, value, items))
        return container

    def find(self, whole: Handle | None, path: str) -> Handle | None:
        """The item at a path such as ".positions" or ".0.1"; the whole for an empty one."""
        if not path:
            return whole
        for container, value, items in self._containers:
            if container is not whole:
                continue
            keys = list(zip(value if isinstance(value, dict) else range(len(items)), items))
            for key, item in [*keys, *zip(getattr(value, "_fields", ()), items)]:
                step = f".{key}"
                if f"{path}.".startswith(f"{step}.") and (
                    found := self.find(item, path.removeprefix(step))
                ):
                    return found
        return None

    def _number(self, value: Any) -> int:
        self.objects.append(value)
        self.roles.append(FOREIGN)
        return len(self.objects) - 1

    def _shareable(self, array: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
        if array.flags.behaved and array.dtype.isnative:
            return array
        if id(array) not in self._copies:
            self._copies[id(array)] = array.astype(array.dtype.newbyteorder("="))
        return self._copies[id(array)]

    def _convert_torch(self, tensor: Any) -> Handle:
        number = self._number(tensor)
        handle = self._known.get(id(tensor))
        if handle is None:
            self.roles[number] = _autograd().role_of(tensor)
            shared = tensor
            if tensor.is_neg() or tensor.is_conj():
                shared = self._copies[id(tensor)] = tensor.detach().resolve_conj().resolve_neg()
            handle = self._known[id(tensor)] = self.tensors[number] = from_torch(shared)
        return handle

    def describe(self, detail: Detail, sources: Sequence[Handle] | None) -> Handle:
        """The function's last argument. With `sources`, the gradients by those inputs are irjit's
        own, and otherwise the call joins PyTorch's autograd if it has to."""
        chosen = list(sources or ())
        for handle in chosen:
            mark(handle)
        if self.tensors:
            return _autograd().prepare(self, detail, chosen if sources is not None else None)
        grads = make_container(_capi.DICT, []) if detail else None
        return describe_caller("".join(self.roles), grads=grads)

    def finish(self, report: Handle) -> Any:
        """Carries out the changes that a call reports, and returns its result."""
        result = library.irjit_value_item(report, 0)
        changes = library.irjit_value_item(report, 1)
        has_changes = library.irjit_value_count(changes) > 0
        if self.tensors:
            return _autograd().finish(self, result, changes if has_changes else None)
        value = to_python(result, to_numpy)
        return self.apply(to_python(changes, to_numpy), value) if has_changes else value

    def resolve(self, reference: int | tuple[Any]) -> Any:
        return self.objects[reference] if isinstance(reference, int) else reference[0]

    def apply(self, changes: list[Change], result: Any) -> Any:
        """Does all that does not concern autograd. Returns the result, with its views."""
        views = []
        for kind, number, detail in changes:
            if kind == "write" and self._copies:
                self._write_back(self.objects[number])
            elif kind == "items":
                self._refill(self.objects[number], [self.resolve(item) for item in detail])
            elif kind == "view" and (number in self.tensors or not self.tensors):
                base = self.objects[number]
                can_share = number in self.tensors or isinstance(base, np.ndarray)
                if can_share and id(base) not in self._copies:
                    views.append((base, *detail))
        return with_views(result, views)

    def _write_back(self, written: Any) -> None:
        for number in (*self.tensors, *self.arrays):
            other = self.objects[number]
            is_apart = id(written) in self._copies or id(other) in self._copies
            if other is not written and is_apart and _overlap(written, other):
                raise Error("an argument is written in place, but overlaps another; pass a copy")
        if id(written) not in self._copies:
            return
        is_array = isinstance(written, np.ndarray)
        if self._copies[id(written)] is None or (is_array and not written.flags.writeable):
            raise Error("an array is written in place, but is read-only; pass a copy")
        (written if is_array else written.data)[...] = self._copies[id(written)]

    def _refill(self, container: Any, items: list[Any]) -> None:
        if sum(other is container for other in self.objects) > 1:
            name = type(container).__name__
            raise Error(f"a {name} that is changed is passed twice; pass a copy", "unsupported")
        if isinstance(container, list):
            container[:] = items
        else:
            container.clear()
            container.update(zip(items[::2], items[1::2]))


def _memory_of(tensor: Any) -> np.ndarray[Any, Any]:
    if isinstance(tensor, np.ndarray):
        return tensor
    torch = sys.modules.get("torch")
    if not (torch and isinstance(tensor, torch.Tensor)):
        return np.from_dlpack(tensor)
    width = 8 * tensor.element_size()
    plain = tensor.dtype if tensor.is_complex() else getattr(torch, f"int{width}")
    layout = (tensor.storage_offset(), tensor.shape, tensor.stride())
    return torch.empty(0, dtype=plain).set_(tensor.untyped_storage(), *layout).numpy()


def _overlap(first: Any, second: Any) -> bool:
    return bool(np.shares_memory(_memory_of(first), _memory_of(second)))
