"""Engines, modules and functions."""

import ctypes
import functools
import itertools
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _capi
from ._capi import Handle, check, decode, encode, library, make
from ._values import (
    Converter,
    copy_tensor,
    gradients,
    own,
    tensors_in,
    to_numpy,
    to_python,
    to_torch,
)

Path = str | os.PathLike[str]

_print_hook = _capi.PrintHook(lambda _, line: print(decode(line)))


@dataclass(frozen=True)
class Port:
    """A parameter or an output, as declared."""

    name: str | None
    type: str
    optional: bool


@dataclass(frozen=True)
class Statistics:
    compilations: int
    cache_hits: int
    compile_seconds: float
    interpreted_calls: int


class Cancellation:
    """Lets another thread end the calls that were given it."""

    def __init__(self) -> None:
        self._flag = ctypes.pointer(ctypes.c_int32())

    def cancel(self) -> None:
        library.irjit_cancel(self._flag)


def _all_of(read: Callable[[Handle, int], Any], handle: Handle) -> list[Any]:
    return list(itertools.takewhile(bool, (read(handle, index) for index in itertools.count())))


class Engine:
    """Threads, caches and operators. 0 threads is one for each CPU, and an empty `cache_folder`
    turns the disk cache off. With `map_files`, models read their weights straight from their files,
    which must then not be rewritten."""

    def __init__(
        self,
        *,
        threads: int = 0,
        interpret: bool = False,
        strict: bool = False,
        cache_folder: Path | None = None,
        seed: int = 0,
        map_files: bool = False,
    ) -> None:
        options = _capi.options(
            _capi.EngineOptions,
            threads=threads,
            interpret=interpret,
            strict=strict,
            cache_folder=None if cache_folder is None else os.fsencode(cache_folder),
            seed=seed,
            print=_print_hook,
            map_files=map_files,
        )
        address = make(library.irjit_engine_create, ctypes.byref(options))
        self._handle = Handle(address, library.irjit_engine_destroy)

    def load(self, path: Path, *, weights: Path | None = None) -> "Module":
        """Loads a .onnx, .py, .ir, .pt or .pt2 file. `weights`, a .safetensors or .npz file, binds
        a script's parameters."""
        module = Module(make(library.irjit_module_load, self._handle, encode(os.fspath(path))))
        if weights is not None:
            check(library.irjit_module_load_weights(module._handle, encode(os.fspath(weights))))
        return module

    def parse(self, content: str | bytes, name: str = "<model>") -> "Module":
        """Loads a model from memory. `name` stands for the file in messages."""
        data = content.encode() if isinstance(content, str) else content
        return Module(make(library.irjit_module_parse, self._handle, encode(name), data, len(data)))

    def operators(self) -> set[str]:
        """Such as "aten::relu"."""
        names: set[str] = set()
        visit = _capi.OperatorVisitor(lambda _, info: names.add(decode(info[0])))
        check(library.irjit_operator_list(self._handle, visit, None))
        return names

    @property
    def statistics(self) -> Statistics:
        totals = _capi.options(_capi.Statistics)
        library.irjit_engine_statistics(self._handle, ctypes.byref(totals))
        return Statistics(
            totals.compilations, totals.cache_hits, totals.compile_seconds, totals.interpreted_calls
        )


@functools.cache
def default_engine() -> Engine:
    return Engine()


def load(path: Path, *, weights: Path | None = None) -> "Module":
    """Engine.load, on an engine with the default options."""
    return default_engine().load(path, weights=weights)


class Module:
    """A loaded model or script. Calling it calls its entry."""

    def __init__(self, address: int) -> None:
        self._handle = Handle(address, library.irjit_module_destroy)

    @property
    def function_names(self) -> list[str]:
        return list(map(decode, _all_of(library.irjit_module_function_name, self._handle)))

    @property
    def weight_names(self) -> list[str]:
        return list(map(decode, _all_of(library.irjit_module_weight_name, self._handle)))

    def weight(self, name: str) -> np.ndarray[Any, Any]:
        """A copy."""
        tensor = library.irjit_module_weight(self._handle, encode(name))
        if not tensor:
            raise KeyError(name)
        return to_numpy(copy_tensor(tensor))

    def function(
        self,
        name: str | None = None,
        *,
        shapes: Mapping[str, str] | None = None,
        weights: Sequence[str] = (),
        taps: Sequence[str] = (),
    ) -> "Function":
        """A function or a method, or the entry for None. `shapes` gives types to parameters, as
        {"x": "f32[batch,8]"}. `weights` become further parameters, so that they can be trained.
        With `taps`, the result is a tuple of the function's own and of these named values."""
        declarations = [f"{parameter}={text}" for parameter, text in (shapes or {}).items()]
        options = _capi.options(
            _capi.FunctionOptions,
            name=None if name is None else encode(name),
            shapes=_capi.strings(declarations),
            shape_count=len(declarations),
            weights=_capi.strings(weights),
            weight_count=len(weights),
            taps=_capi.strings(taps),
            tap_count=len(taps),
        )
        return Function(make(library.irjit_function_create, self._handle, ctypes.byref(options)))

    @functools.cached_property
    def entry(self) -> "Function":
        return self.function()

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        return self.entry(*arguments, **keywords)


def _describe(port: _capi.Port) -> Port:
    return Port(None if port.name is None else decode(port.name), decode(port.type), port.optional)


class Function:
    """Compiled for the arguments that it meets. Results are torch tensors if an argument is one,
    and NumPy arrays otherwise. Any number of threads may call it at once."""

    def __init__(self, address: int) -> None:
        self._handle = Handle(address, library.irjit_function_destroy)
        self.name = decode(library.irjit_function_name(address))
        ports = [port.contents for port in _all_of(library.irjit_function_parameter, self._handle)]
        outputs = _all_of(library.irjit_function_output, self._handle)
        self.parameters = tuple(map(_describe, ports))
        self.outputs = tuple(_describe(port.contents) for port in outputs)
        self._positions = {port.name: index for index, port in enumerate(self.parameters)}
        self._takes_tensor = [port.kind == _capi.TENSOR for port in ports]

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        return self.call(arguments, keywords)

    def call(
        self,
        arguments: Sequence[Any] = (),
        keywords: Mapping[str, Any] | None = None,
        *,
        seed: int = 0,
        cancellation: Cancellation | None = None,
    ) -> Any:
        """A call with options. A `seed` other than 0 fixes its random numbers."""
        converter = Converter()
        handles = self._bind(converter, arguments, keywords or {})
        if not converter.tensors:
            return to_python(self._invoke(handles, seed, cancellation), to_numpy)
        from ._autograd import call_with_torch

        invoke = functools.partial(self._invoke, handles, seed, cancellation)
        return call_with_torch(invoke, converter.handles, converter.tensors)

    def value_and_grad(self, *names: str) -> Callable[..., tuple[Any, dict[str, Any]]]:
        """A function that gives the result, and the gradient of its first tensor's sum with
        respect to each of these parameters."""
        positions = [self._position(name) for name in names]

        def differentiated(*arguments: Any, **keywords: Any) -> tuple[Any, dict[str, Any]]:
            converter = Converter()
            handles = self._bind(converter, arguments, keywords)
            inputs = [handle for handle in (handles[at] for at in positions) if handle]
            if len(inputs) < len(names):
                raise TypeError(f"{self.name}() needs a value for each of {', '.join(names)}")
            for handle in inputs:
                check(library.irjit_tensor_set_requires_grad(handle, True))
            result = self._invoke(handles)
            outputs = list(filter(library.irjit_tensor_requires_grad, tensors_in(result)[:1]))
            found = gradients(outputs, None, inputs) if outputs else [None] * len(inputs)
            convert = to_torch if converter.tensors else to_numpy
            arrays = [convert(gradient or copy_tensor(at)) for gradient, at in zip(found, inputs)]
            for array, gradient in zip(arrays, found):
                if gradient is None:
                    array[...] = 0
            return to_python(result, convert), dict(zip(names, arrays))

        return differentiated

    def dump(self, stage: str, /, *arguments: Any, **keywords: Any) -> str:
        """The function at one stage: "graph", "dot", "primitives", "fused", "llvm" or "asm". A
        parameter that declares its type needs no argument."""
        handles = self._bind(Converter(), arguments, keywords)
        array = _capi.addresses(handles)
        text = make(
            library.irjit_function_dump, self._handle, array, len(array), None, encode(stage)
        )
        return str(to_python(own(text), to_numpy))

    def _position(self, name: str) -> int:
        if name not in self._positions:
            known = ", ".join(map(str, self._positions)) or "none"
            raise TypeError(f"{self.name}() has no input '{name}'; the inputs are: {known}")
        return self._positions[name]

    def _bind(
        self, converter: Converter, arguments: Sequence[Any], keywords: Mapping[str, Any]
    ) -> list[Handle | None]:
        count = len(self.parameters)
        if len(arguments) > count:
            raise TypeError(f"{self.name}() has {count} inputs, but got {len(arguments)}")
        handles: list[Handle | None] = [None] * count
        named = ((self._position(name), value) for name, value in keywords.items())
        for position, value in itertools.chain(enumerate(arguments), named):
            if handles[position]:
                raise TypeError(f"{self.name}() got '{self.parameters[position].name}' twice")
            if isinstance(value, np.generic) and self._takes_tensor[position]:
                value = np.array(value)
            handles[position] = converter.convert(value)
        return handles

    def _invoke(
        self,
        handles: Sequence[Handle | None],
        seed: int = 0,
        cancellation: Cancellation | None = None,
    ) -> Handle:
        options = None
        if seed or cancellation:
            flag = cancellation and cancellation._flag
            options = ctypes.byref(_capi.options(_capi.CallOptions, seed=seed, cancel=flag))
        array = _capi.addresses(handles)
        return own(make(library.irjit_call, self._handle, array, len(array), options))
