"""Holds the reader to the schemas of onnx and of ONNX Runtime, at every opset.

A node with all its inputs and attributes must load. One more input must be refused, and so must an
attribute that the operator has only at other opsets.
"""

import sys
from collections import defaultdict

import onnx
from onnx import AttributeProto, defs, helper
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema

import irjit

OLDEST_OPSET = 7
MANY = 1 << 20
ENGINE = irjit.Engine(cache_folder="")
TENSOR = helper.make_tensor("t", onnx.TensorProto.FLOAT, [1], [0])
INDEX = helper.make_tensor("i", onnx.TensorProto.INT64, [1], [0])
SAMPLES = {
    AttributeProto.FLOAT: 1.0,
    AttributeProto.INT: 1,
    AttributeProto.STRING: "text",
    AttributeProto.TENSOR: TENSOR,
    AttributeProto.GRAPH: helper.make_graph([], "g", [], []),
    AttributeProto.FLOATS: [1.0],
    AttributeProto.INTS: [1],
    AttributeProto.STRINGS: ["text"],
    AttributeProto.SPARSE_TENSOR: helper.make_sparse_tensor(TENSOR, INDEX, [1]),
    AttributeProto.TYPE_PROTO: onnx.TypeProto(),
}


def refusal(domain, name, opset, input_count, attributes):
    node = helper.make_node(name, ["x"] * input_count, ["y"], domain=domain, **attributes)
    x, y = helper.make_empty_tensor_value_info("x"), helper.make_empty_tensor_value_info("y")
    graph = helper.make_graph([node], "g", [x], [y])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid(domain, opset)])
    try:
        ENGINE.parse(model.SerializeToString(), "model.onnx")
    except irjit.Error as error:
        return str(error)
    return ""


def sample_attributes(schema):
    return {name: SAMPLES[int(attribute.type)] for name, attribute in schema.attributes.items()}


def faults_of(schema, opset, other_attributes):
    def load(input_count, attributes):
        return refusal(schema.domain, schema.name, opset, input_count, attributes)

    count = len(schema.inputs)
    own = sample_attributes(schema)
    if "unsupported operator" in (error := load(count, own)):
        return
    if error:
        yield error
    if schema.max_input < MANY and "inputs" not in load(count + 1, own):
        yield "an extra input is accepted"
    for name, value in other_attributes.items():
        if name not in own and f"'{name}'" not in load(count, {name: value}):
            yield f"the attribute {name} is accepted"


def standard_schemas():
    """Each schema at the first and the last opset in which it holds."""
    histories = defaultdict(list)
    for schema in defs.get_all_schemas_with_history():
        if not schema.domain:
            histories[schema.name].append(schema)
    for history in histories.values():
        history.sort(key=lambda schema: schema.since_version)
        attributes = {}
        for schema in history:
            attributes |= sample_attributes(schema)
        ends = [schema.since_version for schema in history[1:]] + [defs.onnx_opset_version() + 1]
        for schema, end in zip(history, ends):
            if end > OLDEST_OPSET:
                for opset in {max(schema.since_version, OLDEST_OPSET), end - 1}:
                    yield schema, opset, attributes


def main():
    contributed = [s for s in get_all_operator_schema() if s.domain == "com.microsoft"]
    checks = [*standard_schemas(), *[(schema, schema.since_version, {}) for schema in contributed]]
    faults = [
        f"{schema.domain} {schema.name} at opset {opset}: {fault}"
        for schema, opset, attributes in checks
        for fault in faults_of(schema, opset, attributes)
    ]
    print(*faults, f"{len(checks)} schemas, {len(faults)} faults", sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
