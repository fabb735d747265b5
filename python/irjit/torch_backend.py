"""torch.compile(model, backend="irjit").

AOTAutograd gives pure forward and backward graphs of ATen operators. Each is cut into segments,
which irjit compiles, at the nodes that only PyTorch can run."""

import functools
import itertools
import operator
import re
import warnings
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch
from torch import fx
from torch._decomp import core_aten_decompositions
from torch._dynamo.backends.common import aot_autograd
from torch.utils._pytree import tree_leaves

from ._capi import Error
from ._model import Engine
from ._segment import Segment, dtype_code, operator_name

# Their meaning depends on strides or addresses, which segments do not keep.
_ABOUT_MEMORY = re.compile(
    r"aten::(as_strided.*|.*_strided|sym_stride|sym_storage_offset|resize.*)"
)

# How many sets of parameters one graph is frozen for. Later ones are ordinary inputs.
_MOST_FROZEN = 128

_warned: set[str] = set()


@functools.cache
def _engine_for(threads: int) -> Engine:
    return Engine(threads=threads)


@functools.cache
def _operators() -> set[str]:
    return {name for name in _engine_for(1).operators() if not _ABOUT_MEMORY.fullmatch(name)}


@functools.cache
def _decompositions() -> dict[Any, Callable[..., Any]]:
    table = core_aten_decompositions()
    return {op: table[op] for op in list(table.keys()) if operator_name(op) not in _operators()}


def _warn(node: fx.Node, cause: str) -> None:
    name = operator_name(node.target)
    if name not in _warned:
        _warned.add(name)
        warnings.warn(f"irjit leaves {name} to PyTorch: {cause}", stacklevel=2)


def _obstacle(node: fx.Node) -> str | None:
    if operator_name(node.target) not in _operators():
        return "it has no such operator"
    for example in tree_leaves([at.meta.get("val") for at in (node, *node.all_input_nodes)]):
        if not isinstance(example, torch.Tensor):
            continue
        if example.device.type != "cpu" or example.layout != torch.strided:
            return "it takes only dense tensors on the CPU"
        if dtype_code(example.dtype) is None:
            return f"it has no {example.dtype}"
    return None


def _is_view(node: fx.Node) -> bool:
    source = node.all_input_nodes[0] if node.target is operator.getitem else node
    return bool(getattr(source.target, "is_view", False))


class _Plan:
    """The steps that run a graph, in which the `frozen` parameters are constants."""

    def __init__(self, frozen: Mapping[fx.Node, torch.Tensor]) -> None:
        self.frozen = [*frozen]
        self.states = _states_of(frozen.values())
        self.steps: list[Segment | fx.Node] | None = None


def _states_of(parameters: Iterable[torch.Tensor]) -> list[tuple[int, int]]:
    return [(parameter._version, parameter.data_ptr()) for parameter in parameters]


def _forget(graph: "weakref.ref[_Graph]", key: tuple[int, ...]) -> None:
    if alive := graph():
        alive.frozen_plans.pop(key, None)


class _Graph:
    """A callable for one graph. A node that irjit refuses at a call is left to PyTorch too."""

    def __init__(self, module: fx.GraphModule, _: object, engine: Engine, freezes: bool):
        self._boxed_call = True  # On the instance, where PyTorch's wrappers copy it from.
        self.engine = engine
        nodes = list(module.graph.nodes)
        self.inputs = [node for node in nodes if node.op == "placeholder"]
        self.calls = [node for node in nodes if node.op == "call_function"]
        self.result = nodes[-1].args[0]
        self.constants = {
            node: operator.attrgetter(node.target)(module)
            for node in nodes
            if node.op == "get_attr"
        }
        self.freezes = freezes
        self.eager: set[fx.Node] = set()
        self.plan = _Plan({})
        self.frozen_plans: dict[tuple[int, ...], _Plan] = {}
        self.frozen_count = 0
        for node in self.calls:
            if node.target is operator.getitem and node.args[0] in self.eager:
                self.eager.add(node)
            elif cause := _obstacle(node):
                _warn(node, cause)
                self.eager.add(node)

    def __call__(self, arguments: list[Any]) -> Any:
        values = {**self.constants, **dict(zip(self.inputs, arguments))}
        arguments.clear()
        plan = self._frozen_plan(values) if self.freezes else self.plan
        steps = plan.steps
        refused: dict[fx.Node, str] = {}
        while True:
            try:
                steps = steps or self._steps(values, plan.frozen, self.eager | refused.keys())
                result = self._run(steps, dict(values))
                break
            except Error as error:
                named = re.search(r"node '(\w+)'[^:]*(?:::[^:]*)?: (.*)", str(error))
                node = next((at for at in self.calls if named and at.name == named[1]), None)
                if not named or node is None or node in refused or not error.is_recoverable:
                    raise
                refused[node] = named[2]
                steps = None
        # Only now is it plain that the fault was not in the arguments.
        for node, cause in refused.items():
            _warn(node, cause)
        self.eager |= refused.keys()
        plan.steps = steps
        return result

    def _frozen_plan(self, values: dict[fx.Node, Any]) -> _Plan:
        """Dynamo gives one graph to all instances of a class. Parameters that are seen to change
        are ordinary inputs from then on."""
        parameters = {
            node: value
            for node in self.inputs
            if isinstance(value := values[node], torch.nn.Parameter) and not value.is_inference()
        }
        key = tuple(map(id, parameters.values()))
        plan = self.frozen_plans.get(key)
        if plan is None and self.frozen_count < _MOST_FROZEN:
            self.frozen_count += 1
            plan = self.frozen_plans[key] = _Plan(parameters)
            for parameter in parameters.values():
                weakref.finalize(parameter, _forget, weakref.ref(self), key)
        elif plan and plan.frozen and plan.states != _states_of(parameters.values()):
            plan = self.frozen_plans[key] = self.plan
        return plan or self.plan

    def _steps(
        self, values: dict[fx.Node, Any], frozen: list[fx.Node], eager: set[fx.Node]
    ) -> list[Segment | fx.Node]:
        constants = {node: values[node] for node in (*self.constants, *frozen)}
        steps: list[Segment | fx.Node] = []
        for is_eager, group in itertools.groupby(self.calls, eager.__contains__):
            run = list(group)
            steps += run if is_eager else self._compile(run, constants)
        return steps

    def _compile(
        self, nodes: list[fx.Node], constants: dict[fx.Node, Any]
    ) -> list[Segment | fx.Node]:
        """A view that is needed outside is made by PyTorch afterwards, so that it is a real one."""
        inside = set(nodes)
        needed = {node for node in nodes if not inside.issuperset(node.users)}
        views: list[Segment | fx.Node] = []
        outputs: list[fx.Node] = []
        for node in reversed(nodes):
            if node in needed and _is_view(node):
                views.append(node)
                needed.update(node.all_input_nodes)
            elif node in needed:
                outputs.append(node)
        is_idle = not outputs and all(map(_is_view, nodes))
        segments = [] if is_idle else [Segment(self.engine, nodes, outputs, constants)]
        return [*segments, *reversed(views)]

    def _run(self, steps: list[Segment | fx.Node], values: dict[fx.Node, Any]) -> Any:
        for step in steps:
            if isinstance(step, Segment):
                step.run(values)
            else:
                arguments: Any = fx.map_arg((step.args, step.kwargs), values.__getitem__)
                values[step] = step.target(*arguments[0], **arguments[1])  # type: ignore[operator]
        return list(fx.map_arg(self.result, values.__getitem__))


def backend(
    module: fx.GraphModule,
    inputs: Sequence[Any],
    options: Mapping[str, Any] | None = None,
    *,
    mode: str | None = None,
    name: str | None = None,
) -> Callable[..., Any]:
    """`options` may hold an "engine", and "freeze": True, which lets inference take parameters as
    constants. They are then packed once. torch.compile's `mode` and `name` change nothing."""
    settings = dict(options or {})
    engine = settings.pop("engine", None) or _engine_for(torch.get_num_threads())
    freezes = settings.pop("freeze", False)
    if settings:
        raise ValueError(f"the irjit backend has no option {', '.join(map(repr, settings))}")
    training = functools.partial(_Graph, engine=engine, freezes=False)
    return aot_autograd(
        fw_compiler=training,
        bw_compiler=training,
        inference_compiler=functools.partial(_Graph, engine=engine, freezes=freezes),
        decompositions=_decompositions(),
    )(module, inputs)
