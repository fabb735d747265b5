"""The standard onnx.backend interface: `irjit.onnx_backend.prepare(model).run(inputs)`."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from ._model import Engine, Module, default_engine


class PreparedModel(base.BackendRep):
    def __init__(self, module: Module) -> None:
        self._weights = frozenset(module.weight_names)
        self._functions = functools.cache(lambda weights: module.function(weights=weights))

    def run(self, inputs: Any, **_: Any) -> tuple[Any, ...]:
        """Takes one array, a list, or a dict by name, which may replace initializers too."""
        if not isinstance(inputs, Mapping):
            inputs = [inputs] if isinstance(inputs, (np.ndarray, np.generic)) else inputs
            needed = self._functions(()).parameters
            if len(inputs) != len(needed):
                raise ValueError(f"the model has {len(needed)} inputs, but got {len(inputs)}")
            inputs = {port.name: value for port, value in zip(needed, inputs)}
        arrays = {
            name: np.array(value) if isinstance(value, np.generic) else value
            for name, value in inputs.items()
        }
        function = self._functions(tuple(sorted(self._weights & arrays.keys())))
        result = function.call(keywords=arrays)
        names = [port.name or "" for port in function.outputs]
        return base.namedtupledict("Outputs", names)(*(result if len(names) > 1 else [result]))


class Backend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.split(":")[0] == "CPU"

    @classmethod
    def prepare(
        cls, model: onnx.ModelProto, device: str = "CPU", engine: Engine | None = None, **_: Any
    ) -> PreparedModel:
        if not cls.supports_device(device):
            raise ValueError(f"irjit runs on the CPU, not on {device}")
        name = f"{model.graph.name or 'model'}.onnx"
        module = (engine or default_engine()).parse(model.SerializeToString(), name)
        return PreparedModel(module)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Any = None,
        **options: Any,
    ) -> tuple[Any, ...]:
        names = [name for name in node.input if name]
        given = inputs if isinstance(inputs, Mapping) else dict(zip(names, inputs))
        untyped = onnx.helper.make_empty_tensor_value_info
        outputs = [untyped(name) for name in node.output if name]
        graph = onnx.helper.make_graph([node], node.op_type, list(map(untyped, given)), outputs)
        newest = 1 if node.domain else onnx.defs.onnx_opset_version()
        opset = onnx.helper.make_opsetid(node.domain, options.pop("opset_version", newest))
        model = onnx.helper.make_model(graph, opset_imports=[opset])
        return cls.prepare(model, device, **options).run(given)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
