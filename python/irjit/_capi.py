"""irjit.h for ctypes, which releases the GIL during each call."""

import ctypes
from collections.abc import Callable, Sequence
from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    c_bool,
    c_char_p,
    c_double,
    c_int,
    c_int32,
    c_int64,
    c_size_t,
    c_uint64,
    c_void_p,
)
from pathlib import Path
from typing import Any, TypeVar

# The first libstdc++ to load serves the whole process. Under conda that must be the environment's,
# which NumPy brings, and not the system's older one, which LLVM would.
import numpy  # noqa: F401

library = ctypes.CDLL(str(Path(__file__).with_name("libirjit.so")))

NONE, BOOL, INT, FLOAT, STRING, TENSOR, LIST, TUPLE, DICT = range(1, 10)
ERROR_KINDS = ["", "invalid", "unsupported", "io", "memory", "limit", "cancelled", "internal"]

# By the name that NumPy, ml_dtypes and torch all use.
DTYPES = {
    "uint8": 0,
    "int8": 1,
    "int16": 2,
    "int32": 3,
    "int64": 4,
    "float16": 5,
    "float32": 6,
    "float64": 7,
    "complex64": 9,
    "complex128": 10,
    "bool": 11,
    "bfloat16": 15,
    "float8_e5m2": 23,
    "float8_e4m3fn": 24,
    "float8_e5m2fnuz": 25,
    "float8_e4m3fnuz": 26,
    "uint16": 27,
    "uint32": 28,
    "uint64": 29,
    "uint2": 31,
    "uint4": 33,
    "int2": 38,
    "int4": 40,
    "float8_e8m0fnu": 44,
    "float4_e2m1fn": 45,
}
DTYPE_NAMES = {code: name for name, code in DTYPES.items()}


class Error(RuntimeError):
    """A failure in the library. `kind` is "invalid", "unsupported", "io", "memory", "limit",
    "cancelled" or "internal"."""

    def __init__(self, message: str, kind: str = "invalid") -> None:
        super().__init__(message)
        self.kind = kind

    @property
    def is_recoverable(self) -> bool:
        """Whether it is about the program, so that another way to run that may do better."""
        return self.kind in ("invalid", "unsupported", "limit")


Strings = POINTER(c_char_p)
PrintHook = CFUNCTYPE(None, c_void_p, c_char_p)


class EngineOptions(Structure):
    _fields_ = [
        ("size", c_size_t),
        ("threads", c_int32),
        ("interpret", c_bool),
        ("strict", c_bool),
        ("profile", c_bool),
        ("cache_folder", c_char_p),
        ("cache_bytes", c_size_t),
        ("seed", c_uint64),
        ("context", c_void_p),
        ("allocate", c_void_p),
        ("release", c_void_p),
        ("parallel_for", c_void_p),
        ("print", PrintHook),
        ("map_files", c_bool),
        ("precision", c_char_p),
    ]


class FunctionOptions(Structure):
    _fields_ = [
        ("size", c_size_t),
        ("name", c_char_p),
        ("shapes", Strings),
        ("shape_count", c_size_t),
        ("weights", Strings),
        ("weight_count", c_size_t),
        ("taps", Strings),
        ("tap_count", c_size_t),
        ("reports_changes", c_bool),
        ("state", Strings),
        ("state_count", c_size_t),
        ("returns_state", c_bool),
        ("jacobians", Strings),
        ("jacobian_count", c_size_t),
        ("hessians", Strings),
        ("hessian_count", c_size_t),
        ("vjp", Strings),
        ("vjp_count", c_size_t),
        ("jvp", Strings),
        ("jvp_count", c_size_t),
        ("objective", c_char_p),
    ]


class CallOptions(Structure):
    _fields_ = [
        ("size", c_size_t),
        ("outputs", c_void_p),
        ("output_count", c_size_t),
        ("cancel", POINTER(c_int32)),
        ("seed", c_uint64),
        ("no_grad", c_bool),
        ("state", c_void_p),
    ]


class BackwardOptions(Structure):
    _fields_ = [
        ("size", c_size_t),
        ("retain_graph", c_bool),
        ("create_graph", c_bool),
        ("cancel", c_void_p),
    ]


class NodeOptions(Structure):
    _fields_ = [
        ("size", c_size_t),
        ("debug_text", c_char_p),
        ("name", c_char_p),
        ("type", c_char_p),
        ("output_count", c_size_t),
        ("keywords", Strings),
        ("keyword_count", c_size_t),
    ]


class Port(Structure):
    _fields_ = [
        ("name", c_char_p),
        ("type", c_char_p),
        ("kind", c_int),
        ("dtype", c_int),
        ("rank", c_int32),
        ("optional", c_bool),
    ]


class Statistics(Structure):
    _fields_ = [
        ("size", c_size_t),
        ("compilations", c_int64),
        ("cache_hits", c_int64),
        ("compile_seconds", c_double),
        ("interpreted_calls", c_int64),
        ("interpreted_reason", ctypes.c_char * 1024),
    ]


# The name is the first field of an irjit_operator_info.
OperatorVisitor = CFUNCTYPE(None, c_void_p, Strings)

_TYPES: dict[str, Any] = {
    "v": None,
    "p": c_void_p,
    "s": c_char_p,
    "b": c_bool,
    "i": c_int32,
    "l": c_int64,
    "z": c_size_t,
    "d": c_double,
    "P": POINTER(Port),
}

# A letter of _TYPES for the result, and then one for each parameter.
_SIGNATURES = {
    "version": "s",
    "error_get_kind": "ip",
    "error_message": "sp",
    "error_destroy": "vp",
    "engine_create": "ppp",
    "engine_destroy": "vp",
    "engine_statistics": "vpp",
    "none_create": "ppp",
    "bool_create": "ppbp",
    "int_create": "pplp",
    "float_create": "ppdp",
    "string_create": "ppsp",
    "container_create": "ppipzp",
    "dtype_name": "si",
    "tensor_wrap": "ppiipppppp",
    "tensor_from_dlpack": "pppp",
    "tensor_from_dlpack_versioned": "pppp",
    "tensor_to_dlpack": "ppp",
    "tensor_convert": "pppip",
    "value_share": "pp",
    "value_destroy": "vp",
    "value_kind": "ip",
    "value_int": "lp",
    "value_float": "dp",
    "value_string": "sp",
    "value_count": "zp",
    "value_item": "ppz",
    "tensor_dtype": "ip",
    "tensor_rank": "ip",
    "tensor_sizes": "pp",
    "tensor_strides": "pp",
    "tensor_data": "pp",
    "tensor_set_requires_grad": "ppb",
    "tensor_requires_grad": "bp",
    "tensor_note_write": "vp",
    "tensor_set_transient": "vp",
    "gradients": "pppzpzpp",
    "module_load": "ppsp",
    "module_parse": "ppsszp",
    "module_create": "ppsp",
    "module_destroy": "vp",
    "module_function_name": "spz",
    "module_load_weights": "pps",
    "module_weight_name": "spz",
    "module_state": "pp",
    "state_create": "ppp",
    "state_copy": "ppp",
    "state_reset": "vp",
    "state_get": "ppsp",
    "state_destroy": "vp",
    "module_metadata_key": "spz",
    "module_metadata": "ppsp",
    "function_create": "pppp",
    "function_destroy": "vp",
    "function_name": "sp",
    "function_parameter": "Ppz",
    "function_find": "Pps",
    "function_output": "Ppz",
    "function_dump": "pppzpsp",
    "call": "pppzpp",
    "cancel": "vp",
    "graph_create": "ppsp",
    "graph_add_input": "ppssp",
    "graph_add_output": "ppp",
    "graph_add_constant": "ppspp",
    "graph_insert": "pppp",
    "node_create": "ppspzpp",
    "node_output": "ppz",
    "operator_list": "pppp",
}

for _name, _letters in _SIGNATURES.items():
    _function = getattr(library, f"irjit_{_name}")
    _function.restype, *_function.argtypes = (_TYPES[letter] for letter in _letters)


def decode(text: bytes) -> str:
    return text.decode(errors="surrogateescape")


def encode(text: str) -> bytes:
    if "\0" in text:
        raise ValueError("a string for irjit cannot hold a null character")
    return text.encode(errors="surrogateescape")


def check(error: int | None) -> None:
    if error:
        message = library.irjit_error_message(error).decode(errors="replace")
        kind = ERROR_KINDS[library.irjit_error_get_kind(error)]
        library.irjit_error_destroy(error)
        raise Error(message, kind)


def make(function: Callable[..., int | None], *arguments: object) -> int:
    """Calls a function whose last parameter gets a handle, and returns that."""
    handle = c_void_p()
    check(function(*arguments, ctypes.byref(handle)))
    return handle.value or 0


_Options = TypeVar("_Options", bound=Structure)


def options(kind: type[_Options], **fields: object) -> _Options:
    return kind(size=ctypes.sizeof(kind), **fields)


def pointers(items: Sequence[int | None]) -> "ctypes.Array[c_void_p]":
    return (c_void_p * len(items))(*items)


def strings(items: Sequence[str]) -> "ctypes.Array[c_char_p]":
    return (c_char_p * len(items))(*map(encode, items))


class Handle:
    """Owns a handle of the library, and stands for it in calls."""

    __slots__ = ("_as_parameter_", "_destroy", "_keeps")

    def __init__(self, address: int, destroy: Callable[[int], None], keeps: object = None) -> None:
        self._as_parameter_ = address
        self._destroy = destroy
        self._keeps = keeps

    def __del__(self) -> None:
        self._destroy(self._as_parameter_)

    def __reduce__(self) -> str:
        raise TypeError("irjit's objects cannot be copied or pickled; load the model again")


def addresses(handles: Sequence[Handle | None]) -> "ctypes.Array[c_void_p]":
    return pointers([handle._as_parameter_ if handle else None for handle in handles])
