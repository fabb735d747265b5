"""A run of nodes of an FX graph of ATen operators, as one irjit function."""

import ctypes
import math
import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch import fx

from . import _capi
from ._arguments import FOREIGN, Arguments, describe_caller
from ._capi import Handle, check, encode, library, make
from ._model import Engine, Module, invoke
from ._values import from_torch, own, to_python, to_torch

# Arithmetic on sizes, and operators whose difference from another is only about strides.
_RENAMED: dict[Any, str] = {
    operator.add: "add",
    operator.sub: "sub",
    operator.mul: "mul",
    operator.truediv: "div",
    operator.floordiv: "floordiv",
    operator.mod: "remainder",
    operator.neg: "neg",
    operator.pow: "pow",
    torch.sym_float: "Float",
    operator.getitem: "__getitem__",
    torch.ops.aten.sym_size.int: "size",
    torch.ops.aten.sym_numel.default: "numel",
    torch.ops.aten.view.default: "reshape",
    torch.ops.aten._unsafe_view.default: "reshape",
}

# They say where a tensor is kept, and a graph that is all on the CPU has no choice.
_PLACEMENT = {"device", "layout", "pin_memory", "memory_format", "non_blocking"}


def operator_name(target: Any) -> str:
    if target in _RENAMED:
        return f"aten::{_RENAMED[target]}"
    if isinstance(target, torch._ops.OpOverload):
        return str(target._schema.name)
    return str(getattr(target, "__name__", target))


def dtype_code(dtype: torch.dtype) -> int | None:
    return _capi.DTYPES.get(str(dtype).removeprefix("torch."))


class _Builder:
    def __init__(self, engine: Engine) -> None:
        self.module = Module(make(library.irjit_module_create, engine._handle, b"torch.compile"))
        self.graph = make(library.irjit_graph_create, self.module._handle, b"main")
        self.wires: dict[fx.Node, int] = {}

    def add_input(self, node: fx.Node) -> None:
        self.wires[node] = make(library.irjit_graph_add_input, self.graph, encode(node.name), None)

    def constant(self, value: Any) -> int:
        handle = Arguments().convert(dtype_code(value) if isinstance(value, torch.dtype) else value)
        return make(library.irjit_graph_add_constant, self.graph, None, handle)

    def wire(self, value: Any) -> int:
        if isinstance(value, fx.Node):
            return self.wires[value]
        if isinstance(value, (list, tuple)):
            return self.call("prim::ListConstruct", value)
        return self.constant(str(value) if isinstance(value, torch.device) else value)

    def call(
        self, name: str, arguments: Sequence[Any], keywords: Sequence[str] = (), text: str = ""
    ) -> int:
        inputs = _capi.pointers([self.wire(argument) for argument in arguments])
        options = _capi.options(
            _capi.NodeOptions,
            debug_text=encode(text) or None,
            keywords=_capi.strings(keywords),
            keyword_count=len(keywords),
        )
        create = library.irjit_node_create
        node = make(create, self.graph, encode(name), inputs, len(inputs), ctypes.byref(options))
        check(library.irjit_graph_insert(self.graph, node, None))
        return int(library.irjit_node_output(node, 0))

    def add_node(self, node: fx.Node) -> None:
        positional = node.args
        keywords = {key: value for key, value in node.kwargs.items() if key not in _PLACEMENT}
        if node.target is torch.ops.aten.view.dtype and not keywords:
            # By position, the code of a dtype would be taken for a size.
            positional, keywords = node.args[:1], {"dtype": node.args[1]}
        arguments = [*positional, *keywords.values()]
        try:
            self.wires[node] = self.call(
                operator_name(node.target), arguments, [*keywords], node.name
            )
        except (TypeError, OverflowError, _capi.Error) as error:
            if isinstance(error, _capi.Error) and not error.is_recoverable:
                raise
            raise _capi.Error(f"node '{node.name}': {error}", "unsupported") from None

    def check_dtype(self, node: fx.Node) -> None:
        """An operator that would give another dtype than the graph states is left to PyTorch."""
        example = node.meta.get("val")
        if isinstance(example, torch.Tensor) and node.target is not operator.getitem:
            self.call("aten::_assert_tensor_metadata", [node, example.dtype], ["dtype"], node.name)


def _is_half(node: fx.Node) -> bool:
    return getattr(node.meta.get("val"), "dtype", None) in (torch.float16, torch.bfloat16)


def _hint(size: Any) -> int:
    return size if isinstance(size, int) else size.node.hint or 1


def _memory_order(example: Any) -> list[int] | None:
    """The axes from the outermost in, where PyTorch's own result would not be contiguous."""
    if not isinstance(example, torch.Tensor):
        return None
    sizes = list(map(_hint, example.shape))
    strides = list(map(_hint, example.stride()))
    if all(n == 1 or strides[axis] == math.prod(sizes[axis + 1 :]) for axis, n in enumerate(sizes)):
        return None
    return sorted(range(example.dim()), key=lambda axis: -strides[axis])


def _is_static(example: Any) -> bool:
    return isinstance(example, torch.Tensor) and all(
        isinstance(number, int) for number in (*example.shape, *example.stride())
    )


class Segment:
    """`constants` are folded in. A result has the strides that PyTorch expects of it."""

    def __init__(
        self,
        engine: Engine,
        nodes: list[fx.Node],
        outputs: list[fx.Node],
        constants: dict[fx.Node, Any],
    ) -> None:
        inside = set(nodes)
        operands = {at: None for node in nodes for at in node.all_input_nodes if at not in inside}
        self.inputs = [node for node in operands if node not in constants]
        self.outputs = outputs
        builder = _Builder(engine)
        for node in operands:
            if node in constants:
                builder.wires[node] = builder.constant(constants[node])
            else:
                builder.add_input(node)
        # For the statistics of a norm of halves, a graph states other dtypes than kernels give.
        trusts_dtypes = not any(map(_is_half, nodes[0].graph.nodes))
        for node in nodes:
            builder.add_node(node)
            if trusts_dtypes:
                builder.check_dtype(node)
        self._orders = [_memory_order(node.meta.get("val")) for node in outputs]
        for node, order in zip(outputs, self._orders):
            if order:
                builder.wires[node] = builder.call("aten::permute", [node, order])
        check(library.irjit_graph_add_output(builder.graph, builder.wire(outputs)))
        self._function = builder.module.entry
        self._caller: Handle | None = None
        self._is_random = any(
            torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ()) for node in nodes
        )
        self._is_static = [_is_static(node.meta.get("val")) for node in self.inputs]
        self._wrappers: list[tuple[object, Handle] | None] = [None] * len(self.inputs)

    def _convert(self, index: int, value: Any) -> Handle:
        """Most inputs are weights that stay where they are, so their handles are kept. Such a
        handle owns nothing, and is used only while a tensor of its layout has its address."""
        if not self._is_static[index] or value.is_neg():
            is_tensor = isinstance(value, torch.Tensor)
            return from_torch(value) if is_tensor else Arguments().convert(value)
        layout = (value.data_ptr(), value.stride())
        kept = self._wrappers[index]
        if kept is None or kept[0] != layout:
            array = ctypes.c_int64 * value.dim()
            described = (
                dtype_code(value.dtype),
                value.dim(),
                array(*value.shape),
                array(*layout[1]),
            )
            address = make(library.irjit_tensor_wrap, None, *described, layout[0], None, None)
            kept = self._wrappers[index] = (layout, own(address))
        return kept[1]

    def run(self, values: dict[fx.Node, Any]) -> None:
        handles = [self._convert(index, values[node]) for index, node in enumerate(self.inputs)]
        seed = int(torch.randint(1, 2**62, ())) if self._is_random else 0
        if self._caller is None:
            given = Arguments()
            for node in self.inputs:
                given.add(values[node])
            self._caller = describe_caller(FOREIGN * len(given.objects))
        report = invoke(self._function._reporter, [*handles, self._caller], seed)
        results = to_python(library.irjit_value_item(report, 0), to_torch)
        for node, order, result in zip(self.outputs, self._orders, results):
            if order:
                result = result.permute([order.index(axis) for axis in range(len(order))]).detach()
            values[node] = result
