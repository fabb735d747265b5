"""Engines, modules and functions."""

import ctypes
import functools
import itertools
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import numpy as np

from . import _capi
from ._arguments import Arguments, Detail
from ._capi import Handle, check, decode, encode, library, make
from ._values import (
    copy_tensor,
    gradients,
    is_inexact,
    is_live,
    own,
    tensors_in,
    to_numpy,
    to_python,
    to_torch,
)

Path = str | os.PathLike[str]

_Callable = TypeVar("_Callable", bound=Callable[..., Any])

_MISSING = object()
_ASKS_FOR_MORE = "needs more of the caller's autograd state"

_print_hook = _capi.PrintHook(lambda _, line: print(decode(line)))


@dataclass(frozen=True)
class Port:
    """A parameter or an output, as declared."""

    name: str | None
    type: str
    optional: bool


@dataclass(frozen=True)
class Statistics:
    """The totals of an engine. `interpreted_reason` says why, and at which source line, the latest
    interpreted call could not run as compiled code."""

    compilations: int
    cache_hits: int
    compile_seconds: float
    interpreted_calls: int
    interpreted_reason: str | None = None


class Cancellation:
    """Lets another thread end the calls that were given it."""

    def __init__(self) -> None:
        self._flag = ctypes.pointer(ctypes.c_int32())

    def cancel(self) -> None:
        library.irjit_cancel(self._flag)


def untraced(function: _Callable) -> _Callable:
    """Keeps torch.compile out of a function, so that a call of it is a break in the graph."""
    disabled = None

    @functools.wraps(function)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        nonlocal disabled
        if disabled is None and "torch._dynamo" in sys.modules:
            disabled = sys.modules["torch"].compiler.disable(function)
        return (disabled or function)(*arguments, **keywords)

    return cast(_Callable, wrapper)


def _all_of(read: Callable[[Handle, int], Any], handle: Handle) -> list[Any]:
    return list(itertools.takewhile(bool, (read(handle, index) for index in itertools.count())))


class Engine:
    """Threads, caches and operators. 0 threads is one for each CPU, and an empty `cache_folder`
    turns the disk cache off. With `map_files`, models read their weights straight from their files,
    which must then not be rewritten. With `precision="bf16"`, f32 products may round their
    operands."""

    def __init__(
        self,
        *,
        threads: int = 0,
        interpret: bool = False,
        strict: bool = False,
        cache_folder: Path | None = None,
        seed: int = 0,
        map_files: bool = False,
        precision: str = "f32",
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
            precision=precision.encode(),
        )
        address = make(library.irjit_engine_create, ctypes.byref(options))
        self._handle = Handle(address, library.irjit_engine_destroy)

    def load(self, path: Path, *, weights: Path | Sequence[Path] | None = None) -> "Module":
        """Loads a .onnx, .py, .ir, .pt or .pt2 file. `weights` binds a script's parameters: it is
        a .safetensors or .npz file, an index of shards, or a list of those."""
        module = Module(make(library.irjit_module_load, self._handle, encode(os.fspath(path))))
        for file in [weights] if isinstance(weights, (str, os.PathLike)) else weights or ():
            check(library.irjit_module_load_weights(module._handle, encode(os.fspath(file))))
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
            totals.compilations,
            totals.cache_hits,
            totals.compile_seconds,
            totals.interpreted_calls,
            decode(totals.interpreted_reason) or None,
        )


@functools.cache
def default_engine() -> Engine:
    return Engine()


def load(path: Path, *, weights: Path | Sequence[Path] | None = None) -> "Module":
    """Engine.load, on an engine with the default options."""
    return default_engine().load(path, weights=weights)


class State:
    """What one stream of calls has changed: written weights, attributes, globals, and the inputs
    that are tied to outputs. Calls with different states do not affect each other."""

    def __init__(self, handle: Handle) -> None:
        self._handle = handle

    def copy(self) -> "State":
        """A new state that goes on from here."""
        return State(
            Handle(make(library.irjit_state_copy, self._handle), library.irjit_state_destroy)
        )

    def reset(self) -> None:
        library.irjit_state_reset(self._handle)

    def __getitem__(self, name: str) -> Any:
        """A copy of a weight or of a tied input, with NumPy arrays for its tensors."""
        return to_python(own(make(library.irjit_state_get, self._handle, encode(name))), to_numpy)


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

    @property
    def metadata(self) -> dict[str, str]:
        """An archive's extra files, or ONNX's metadata_props. Where a value is not UTF-8,
        `value.encode(errors="surrogateescape")` gives its bytes."""
        found = {}
        size = ctypes.c_size_t()
        for index in itertools.count():
            key = library.irjit_module_metadata_key(self._handle, index)
            if key is None:
                break
            value = library.irjit_module_metadata(self._handle, key, ctypes.byref(size))
            found[decode(key)] = ctypes.string_at(value, size.value).decode(
                errors="surrogateescape"
            )
        return found

    def weight(self, name: str) -> np.ndarray[Any, Any]:
        """A copy."""
        if name not in self.weight_names:
            raise KeyError(name)
        return cast(np.ndarray[Any, Any], self.state[name])

    @property
    def state(self) -> State:
        """The state of calls that name none."""
        return State(Handle(library.irjit_module_state(self._handle), lambda _: None, self._handle))

    def new_state(self) -> State:
        """A state in which no call has been made, for `Function.call`."""
        return State(
            Handle(make(library.irjit_state_create, self._handle), library.irjit_state_destroy)
        )

    def function(
        self,
        name: str | None = None,
        *,
        shapes: Mapping[str, str] | None = None,
        weights: Sequence[str] = (),
        taps: Sequence[str] = (),
        state: Mapping[str, str] | None = None,
        jacobian: str | Sequence[str] = (),
        hessian: str | Sequence[str] = (),
        vjp: str | Sequence[str] = (),
        jvp: str | Sequence[str] = (),
        objective: str | None = None,
    ) -> "Function":
        """A function or a method, or the entry for None. `shapes` gives types to parameters, as
        {"x": "f32[batch,8]"}. `weights` become further parameters, so that they can be trained.
        With `taps`, the result is a tuple of the function's own and of these named values.
        `state` ties inputs to outputs, as {"past.*": "present.*"}: each such output is that input
        in the next call, and is None in the result.

        The next four name inputs, items or weights by which to differentiate the output that
        `objective` names, or else the first. The result is then a tuple that ends with a dict, of
        "jacobian_NAME", "hessian_NAME", "vjp_NAME", "jvp" and "objective". The seeds are further
        parameters, `cotangent` and `tangent_NAME`."""
        jacobian, hessian, vjp, jvp = (
            [names] if isinstance(names, str) else names for names in (jacobian, hessian, vjp, jvp)
        )
        ties = [f"{parameter}={output}" for parameter, output in (state or {}).items()]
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
            state=_capi.strings(ties),
            state_count=len(ties),
            jacobians=_capi.strings(jacobian),
            jacobian_count=len(jacobian),
            hessians=_capi.strings(hessian),
            hessian_count=len(hessian),
            vjp=_capi.strings(vjp),
            vjp_count=len(vjp),
            jvp=_capi.strings(jvp),
            jvp_count=len(jvp),
            objective=None if objective is None else encode(objective),
        )
        return Function(self._handle, options)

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

    def __init__(self, module: Handle, options: _capi.FunctionOptions) -> None:
        def create() -> Handle:
            address = make(library.irjit_function_create, module, ctypes.byref(options))
            return Handle(address, library.irjit_function_destroy)

        self._handle = create()
        options.reports_changes = True
        self._reporter = create()
        self._has_objective = options.objective is not None
        self._detail = Detail.VALUES
        self.name = decode(library.irjit_function_name(self._handle))
        ports = [port.contents for port in _all_of(library.irjit_function_parameter, self._handle)]
        outputs = _all_of(library.irjit_function_output, self._handle)
        self.parameters = tuple(map(_describe, ports))
        self.outputs = tuple(_describe(port.contents) for port in outputs)
        self._positions = {port.name: index for index, port in enumerate(self.parameters)}
        self._takes_tensor = [port.kind == _capi.TENSOR for port in ports]
        self._first_weight = len(ports) - options.weight_count

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        return self.call(arguments, keywords)

    @untraced
    def call(
        self,
        arguments: Sequence[Any] = (),
        keywords: Mapping[str, Any] | None = None,
        *,
        seed: int = 0,
        cancellation: Cancellation | None = None,
        state: State | None = None,
    ) -> Any:
        """A call with options. A `seed` other than 0 fixes its random numbers. Without a
        `state`, it uses the module's own."""
        given, report = self._run(arguments, keywords or {}, seed, cancellation, state=state)
        return given.finish(report)

    def value_and_grad(self, *names: str) -> Callable[..., tuple[Any, dict[str, Any]]]:
        """A function that gives the result, and the gradient of its objective's sum with respect to
        each of these parameters, or items such as "data.positions". By default, the objective is
        the first float tensor."""
        places = [self._place(name) for name in names]

        @untraced
        def differentiated(*arguments: Any, **keywords: Any) -> tuple[Any, dict[str, Any]]:
            given, report = self._run(arguments, keywords, sources=places)
            inputs = self._sources(given, places)
            results = list(filter(is_inexact, tensors_in(library.irjit_value_item(report, 0))))
            outputs = list(filter(is_live, results[-1:] if self._has_objective else results[:1]))
            found = gradients(outputs, None, inputs) if outputs else [None] * len(inputs)
            convert = to_torch if given.tensors else to_numpy
            arrays = [convert(gradient or copy_tensor(at)) for gradient, at in zip(found, inputs)]
            for array, gradient in zip(arrays, found):
                if gradient is None:
                    array[...] = 0
            return given.finish(report), dict(zip(names, arrays))

        return differentiated

    def dump(self, stage: str, /, *arguments: Any, **keywords: Any) -> str:
        """The function at one stage: "graph", "dot", "primitives", "fused", "llvm" or "asm"; or
        "after=PASS". A parameter that declares its type needs no argument."""
        given = self._bind(arguments, keywords)
        array = _capi.addresses(given.inputs)
        text = make(
            library.irjit_function_dump, self._handle, array, len(array), None, encode(stage)
        )
        return str(to_python(own(text), to_numpy))

    def _position(self, name: str) -> int:
        if name not in self._positions:
            known = ", ".join(map(str, self._positions)) or "none"
            raise TypeError(f"{self.name}() has no input '{name}'; the inputs are: {known}")
        return self._positions[name]

    def _place(self, name: str) -> tuple[int, str]:
        """The position of a parameter, and the rest of the name, which leads to an item of it."""
        port = library.irjit_function_find(self._handle, encode(name))
        name = decode(port.contents.name) if port else name
        heads = [head for head in self._positions if f"{name}.".startswith(f"{head}.")]
        head = max(map(str, heads), key=len, default=name)
        return self._position(head), name.removeprefix(head)

    def _sources(self, given: Arguments, places: Sequence[tuple[int, str]]) -> list[Handle]:
        sources = []
        for position, path in places:
            source = given.find(given.inputs[position], path)
            if not source:
                name = self.parameters[position].name
                raise TypeError(f"{self.name}() needs a value for {name}{path}")
            sources.append(source)
        return sources

    def _bind(self, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Arguments:
        count = len(self.parameters)
        if len(arguments) > count:
            raise TypeError(f"{self.name}() has {count} inputs, but got {len(arguments)}")
        values = [*arguments, *[_MISSING] * (count - len(arguments))]
        for name, value in keywords.items():
            position = self._position(name)
            if values[position] is not _MISSING:
                raise TypeError(f"{self.name}() got '{name}' twice")
            values[position] = value
        given = Arguments()
        for position, value in enumerate(values):
            if value is _MISSING:
                given.leave_out(is_weight=position >= self._first_weight)
            elif isinstance(value, np.generic) and self._takes_tensor[position]:
                given.add(np.array(value))
            else:
                given.add(value)
        return given

    def _run(
        self,
        arguments: Sequence[Any],
        keywords: Mapping[str, Any],
        seed: int = 0,
        cancellation: Cancellation | None = None,
        sources: Sequence[tuple[int, str]] | None = None,
        state: State | None = None,
    ) -> tuple[Arguments, Handle]:
        """Most functions never look at autograd's state, so each is told of it once it asks."""
        while True:
            detail = self._detail
            given = self._bind(arguments, keywords)
            chosen = None if sources is None else self._sources(given, sources)
            handles = [*given.inputs, given.describe(detail, chosen)]
            try:
                return given, invoke(self._reporter, handles, seed, cancellation, state)
            except _capi.Error as error:
                if detail == Detail.HISTORY or _ASKS_FOR_MORE not in str(error):
                    raise
                self._detail = Detail(detail + 1)


def invoke(
    function: Handle,
    handles: Sequence[Handle | None],
    seed: int = 0,
    cancellation: Cancellation | None = None,
    state: State | None = None,
) -> Handle:
    options = None
    if seed or cancellation or state:
        flag = cancellation and cancellation._flag
        address = state._handle._as_parameter_ if state else None
        chosen = _capi.options(_capi.CallOptions, seed=seed, cancel=flag, state=address)
        options = ctypes.byref(chosen)
    array = _capi.addresses(handles)
    return own(make(library.irjit_call, function, array, len(array), options))
