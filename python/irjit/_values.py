"""Python's values to the library's and back. Tensors cross through DLPack, without a copy."""

import ctypes
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import _capi
from ._capi import Handle, library, make

_python = ctypes.pythonapi
_open_capsule = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", _python)
)
_is_capsule = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_IsValid", _python)
)
_rename_capsule = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_SetName", _python)
)
_new_capsule = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)(("PyCapsule_New", _python))

# A capsule keeps only a pointer to its name.
_UNUSED = b"dltensor"
_USED = b"used_dltensor"
_UNUSED_VERSIONED = b"dltensor_versioned"
_USED_VERSIONED = b"used_dltensor_versioned"

_DLPACK_VERSION = (1, 1)
_READ_ONLY, _IS_COPIED = 1, 2

_NUMPY_CODES = {code for name, code in _capi.DTYPES.items() if hasattr(np, name) or name == "bool"}


def own(address: int, keeps: object = None) -> Handle:
    return Handle(address, library.irjit_value_destroy, keeps)


def from_capsule(capsule: object) -> Handle:
    managed = _open_capsule(capsule, _UNUSED)
    _rename_capsule(capsule, _USED)
    return own(make(library.irjit_tensor_from_dlpack, None, managed))


class _VersionedHeader(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("context", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
    )


def from_dlpack(producer: Any) -> tuple[Handle, bool]:
    """The tensor, and whether a write to it reaches the producer's memory."""
    try:
        capsule = producer.__dlpack__(max_version=_DLPACK_VERSION)
    except TypeError:  # it is older than DLPack 1
        capsule = producer.__dlpack__()
    if not _is_capsule(capsule, _UNUSED_VERSIONED):
        return from_capsule(capsule), True
    managed = _open_capsule(capsule, _UNUSED_VERSIONED)
    header = _VersionedHeader.from_address(managed)
    is_known = header.version[0] == _DLPACK_VERSION[0]
    is_shared = is_known and not header.flags & (_READ_ONLY | _IS_COPIED)
    _rename_capsule(capsule, _USED_VERSIONED)
    return own(make(library.irjit_tensor_from_dlpack_versioned, None, managed)), is_shared


def _reinterpret(tensor: Handle, dtype: int) -> Handle:
    layout = (library.irjit_tensor_rank, library.irjit_tensor_sizes, library.irjit_tensor_strides)
    described = [read(tensor) for read in (*layout, library.irjit_tensor_data)]
    return own(make(library.irjit_tensor_wrap, None, dtype, *described, None, None), tensor)


def copy_tensor(tensor: Handle | int) -> Handle:
    return own(make(library.irjit_tensor_convert, None, tensor, library.irjit_tensor_dtype(tensor)))


def from_numpy(array: np.ndarray[Any, Any]) -> Handle:
    """The array is writable, aligned and in this machine's byte order."""
    dtype = array.dtype
    if dtype.isbuiltin != 2 and dtype.kind in "biufc":
        return from_capsule(array.__dlpack__())
    if dtype.name not in _capi.DTYPES:
        raise TypeError(f"irjit has no dtype for arrays of {dtype}")
    bits = from_capsule(array.view(f"u{dtype.itemsize}").__dlpack__())
    return _reinterpret(bits, _capi.DTYPES[dtype.name])


def from_torch(tensor: Any) -> Handle:
    plain = tensor.detach().resolve_conj().resolve_neg()
    return from_capsule(sys.modules["torch"].utils.dlpack.to_dlpack(plain))


class _Memory:
    """A contiguous tensor as NumPy's array interface offers it. NumPy makes an array read-only if
    it comes by unversioned DLPack, and has no DLPack codes for the narrow types."""

    def __init__(self, tensor: Handle | int, dtype: np.dtype[Any]) -> None:
        self.owner = own(library.irjit_value_share(tensor))
        sizes = ctypes.c_int64 * library.irjit_tensor_rank(tensor)
        self.__array_interface__ = {
            "version": 3,
            "shape": tuple(sizes.from_address(library.irjit_tensor_sizes(tensor))),
            "typestr": f"|V{dtype.itemsize}",
            "data": (library.irjit_tensor_data(tensor), False),
        }


def to_numpy(tensor: Handle | int) -> np.ndarray[Any, Any]:
    code = library.irjit_tensor_dtype(tensor)
    if code not in _NUMPY_CODES:
        import ml_dtypes  # noqa: F401  It adds the narrow types to NumPy.
    dtype = np.dtype(_capi.DTYPE_NAMES[code])
    return np.asarray(_Memory(tensor, dtype)).view(dtype)


def to_torch(tensor: Handle | int) -> Any:
    capsule = _new_capsule(make(library.irjit_tensor_to_dlpack, tensor), _UNUSED, None)
    return sys.modules["torch"].from_dlpack(capsule)


def make_container(kind: int, items: Sequence[Handle]) -> Handle:
    array = _capi.addresses(items)
    return own(make(library.irjit_container_create, None, kind, array, len(array)), items)


def from_scalar(value: object) -> Handle:
    return own(_make_scalar(value.item() if isinstance(value, np.generic) else value))


def _make_scalar(value: object) -> int:
    if value is None:
        return make(library.irjit_none_create, None)
    if isinstance(value, bool):
        return make(library.irjit_bool_create, None, value)
    if isinstance(value, int):
        if not -(2**63) <= value < 2**63:
            raise OverflowError(f"{value} does not fit in 64 bits")
        return make(library.irjit_int_create, None, value)
    if isinstance(value, float):
        return make(library.irjit_float_create, None, value)
    if isinstance(value, str):
        return make(library.irjit_string_create, None, _capi.encode(value))
    raise TypeError(f"irjit cannot take a {type(value).__name__}")


def to_python(value: Handle | int, convert_tensor: Callable[[Handle | int], Any]) -> Any:
    kind = library.irjit_value_kind(value)
    if kind == _capi.INT:
        return library.irjit_value_int(value)
    if kind == _capi.TENSOR:
        return convert_tensor(value)
    if kind >= _capi.LIST:
        items = [
            to_python(library.irjit_value_item(value, index), convert_tensor)
            for index in range(library.irjit_value_count(value))
        ]
        if kind == _capi.DICT:
            return dict(zip(items[::2], items[1::2]))
        return items if kind == _capi.LIST else tuple(items)
    if kind == _capi.FLOAT:
        return library.irjit_value_float(value)
    if kind == _capi.STRING:
        return _capi.decode(library.irjit_value_string(value))
    return None if kind == _capi.NONE else bool(library.irjit_value_int(value))


def tensors_in(value: Handle | int) -> list[Handle]:
    """In order, with containers flattened."""
    found: list[Handle] = []
    to_python(value, lambda tensor: found.append(own(library.irjit_value_share(tensor))))
    return found


def is_inexact(tensor: Handle) -> bool:
    name = _capi.DTYPE_NAMES.get(library.irjit_tensor_dtype(tensor), "")
    return "float" in name or "complex" in name


def is_live(handle: Handle | None) -> bool:
    return bool(handle and library.irjit_tensor_requires_grad(handle))


def mark(handle: Handle) -> None:
    _capi.check(library.irjit_tensor_set_requires_grad(handle, True))


def gradients(
    outputs: list[Handle],
    seeds: list[Handle] | None,
    inputs: list[Handle],
    *,
    retain_graph: bool = False,
    create_graph: bool = False,
) -> list[Handle | None]:
    found = _capi.pointers([None] * len(inputs))
    how = _capi.options(_capi.BackwardOptions, retain_graph=retain_graph, create_graph=create_graph)
    _capi.check(
        library.irjit_gradients(
            _capi.addresses(outputs),
            _capi.addresses(seeds) if seeds else None,
            len(outputs),
            _capi.addresses(inputs),
            len(inputs),
            ctypes.byref(how),
            found,
        )
    )
    return [own(address) if address else None for address in found]
