"""Compares the operators of ai.onnx.ml with ONNX Runtime: classical.py [PATTERN..]

Every case is interpreted. Those that reach different code are also compiled, and called with two
numbers of rows, so that the second plan has a symbolic batch.
"""

import fnmatch
import itertools
import sys

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper

import irjit

RANDOM = np.random.default_rng(0)
FEATURES = 5
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"]
AGGREGATES = ["AVERAGE", "SUM", "MIN", "MAX"]
MODES = [f"BRANCH_{name}" for name in ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ")]
# Features and thresholds come from one short list, so that they are often equal.
SPLITS = [-np.inf, -1.5, -0.0, 0.0, 0.1, 1.0, 2.0, np.inf]
COMPILER = irjit.Engine(threads=2, cache_folder="")
INTERPRETER = irjit.Engine(threads=1, interpret=True)


def reals(count, low=-1.0, high=1.0):
    return RANDOM.uniform(low, high, count).tolist()


def edgy_rows(dtype="f4"):
    return RANDOM.choice([*SPLITS, np.nan, -1, 0.5], (43, FEATURES)).astype(dtype)


def plain_rows(dtype="f4"):
    return (2 * RANDOM.normal(size=(43, FEATURES))).astype(dtype)


def model_of(op, inputs, attributes):
    outputs = ["label", "scores"] if op.endswith("Classifier") else ["y"]
    node = helper.make_node(op, list(inputs), outputs, domain="ai.onnx.ml", **attributes)
    ports = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), None)
        for name, x in inputs.items()
    ]
    results = [helper.make_empty_tensor_value_info(name) for name in outputs]
    if op == "ZipMap":
        scores = helper.make_map_type_proto(7, helper.make_tensor_type_proto(1, []))
        results = [helper.make_value_info("y", helper.make_sequence_type_proto(scores))]
    version = {"TreeEnsemble": 5, "LabelEncoder": 4}.get(op, 3)
    opsets = [helper.make_opsetid("ai.onnx.ml", version), helper.make_opsetid("", 17)]
    graph = helper.make_graph([node], "g", ports, results)
    return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()


def named_trees(prefix, targets_of, low=-1.0, high=1.0, depth=4, count=5):
    """`targets_of(tree)` lists the targets that one leaf has weights for."""
    nodes, weights = [], []

    def grow(tree, name, levels):
        is_leaf = not levels or RANDOM.random() < 0.15
        mode = "LEAF" if is_leaf else RANDOM.choice(MODES)
        split = [RANDOM.integers(FEATURES), RANDOM.choice([*SPLITS, np.nan]), RANDOM.integers(2)]
        row = [tree, name, mode, *split, 0, 0]
        nodes.append(row)
        if is_leaf:
            weights.extend([tree, name, k, *reals(1, low, high)] for k in targets_of(tree))
            return name + 1
        row[-2:] = name + 1, grow(tree, name + 1, levels - 1)
        return grow(tree, row[-1], levels - 1)

    for tree in range(count):
        grow(tree, 0, depth)
    keys = "treeids nodeids modes featureids values missing_value_tracks_true"
    keys += " truenodeids falsenodeids"
    lists = {f"nodes_{key}": column for key, column in zip(keys.split(), zip(*nodes))}
    keys = "treeids nodeids ids weights"
    return lists | {f"{prefix}_{key}": column for key, column in zip(keys.split(), zip(*weights))}


def numbered_trees(dtype):
    """Three whole trees of seven branches."""
    modes = np.arange(21, dtype="u1") % 7
    sets = [[*RANDOM.choice([1, 2, 3, 5, 7, 9], size, replace=False), np.nan] for size in (1, 3, 5)]
    lists = {
        "nodes_modes": numpy_helper.from_array(modes),
        "nodes_splits": numpy_helper.from_array(RANDOM.choice(SPLITS, 21).astype(dtype)),
        "membership_values": numpy_helper.from_array(np.concatenate(sets).astype(dtype)),
        "leaf_weights": numpy_helper.from_array(np.array(reals(24, 0.05, 0.3), dtype)),
        "leaf_targetids": RANDOM.integers(3, size=24),
        "nodes_featureids": RANDOM.integers(FEATURES, size=21),
        "nodes_missing_value_tracks_true": RANDOM.integers(2, size=21),
        "tree_roots": [0, 7, 14],
        "n_targets": 3,
    }
    places = list(itertools.product(range(3), range(7)))
    for side, name in enumerate(["true", "false"], 1):
        lists[f"nodes_{name}leafs"] = [int(i >= 3) for _, i in places]
        lists[f"nodes_{name}nodeids"] = [
            2 * i + side + (8 * tree - 7 if i >= 3 else 7 * tree) for tree, i in places
        ]
    return lists


def some_of(count):
    return lambda _: RANDOM.choice(count, RANDOM.integers(1, 3), replace=False)


def regressor_cases():
    op = "TreeEnsembleRegressor"
    for aggregate, targets in itertools.product(AGGREGATES, [1, 4]):
        trees = named_trees("target", some_of(4) if targets > 1 else lambda _: [0], count=3)
        trees |= {"n_targets": targets, "aggregate_function": aggregate}
        yield op, edgy_rows(), trees | {"base_values": reals(targets)}, aggregate == "MIN"
    for transform, targets in itertools.product(TRANSFORMS, [1, 3]):
        # Totals stay under 0.4, since ONNX Runtime's PROBIT loses most of its digits near 0.5.
        trees = named_trees("target", lambda _, n=targets: range(n), 0.01, 0.08)
        yield op, edgy_rows(), trees | {"n_targets": targets, "post_transform": transform}, False
    deep = named_trees("target", lambda _: range(23), depth=11, count=2) | {"n_targets": 23}
    yield op, np.tile(edgy_rows(), (40, 1)), deep, True
    stumps = named_trees("target", lambda _: [0], depth=0) | {"n_targets": 1}
    yield op, edgy_rows(), stumps, True
    trees = named_trees("target", lambda _: [0]) | {"n_targets": 1}
    yield op, plain_rows("f8"), trees, False
    doubles = dict(trees)
    for name in ("nodes_values", "target_weights"):
        doubles[f"{name}_as_tensor"] = numpy_helper.from_array(np.array(doubles.pop(name)))
    yield op, edgy_rows("f8"), doubles, True
    for aggregate, dtype in itertools.product(range(4), ["f4", "f8"]):
        options = {"aggregate_function": aggregate, "post_transform": aggregate}
        yield "TreeEnsemble", edgy_rows(dtype), numbered_trees(dtype) | options, False


def classifier_cases():
    op = "TreeEnsembleClassifier"
    for transform, targets, low, bases in itertools.product(
        TRANSFORMS[:4], [[0], [1], [0, 1]], [0.0, -0.2], range(3)
    ):
        trees = named_trees("class", lambda _, targets=targets: targets, low, 0.2, depth=2)
        # With weights for both classes, ONNX Runtime gives 0 or 1, whatever the labels are.
        labels = [3, 7] if len(targets) == 1 else [0, 1]
        trees |= {"classlabels_int64s": labels, "post_transform": transform}
        yield op, edgy_rows(), trees | ({"base_values": reals(bases)} if bases else {}), False
    for transform, targets_of in zip(TRANSFORMS, [some_of(4), lambda tree: [tree % 4]] * 2):
        trees = named_trees("class", targets_of, -1.0, 0.2)
        trees |= {"classlabels_int64s": [9, 2, 5, 4], "post_transform": transform}
        yield op, edgy_rows(), trees, transform == "SOFTMAX"
        yield op, plain_rows("i8"), trees | {"base_values": reals(4)}, False


def linear_cases():
    for transform, count in itertools.product(TRANSFORMS[:4], [1, 2, 3]):
        weights = {"coefficients": reals(count * FEATURES), "intercepts": reals(count)}
        weights["post_transform"] = transform
        yield "LinearRegressor", plain_rows(), weights | {"targets": count}, False
        labels = {"classlabels_ints": [4, 8, 6][: max(count, 2)]}
        yield "LinearClassifier", plain_rows("f8"), weights | labels, False


def support_vector_cases():
    for kernel in ["LINEAR", "POLY", "RBF", "SIGMOID"]:
        machine = {"kernel_type": kernel, "kernel_params": [0.1, 0.5, 3.0]}
        machine["support_vectors"] = reals(9 * FEATURES)
        regressor = machine | {"n_supports": 9, "coefficients": reals(9), "rho": [0.1]}
        yield "SVMRegressor", plain_rows(), regressor, False
        yield "SVMRegressor", plain_rows(), regressor | {"one_class": 1}, False
        for counts in [[4, 5], [2, 3, 1, 3]]:
            pairs = len(counts) * (len(counts) - 1) // 2
            classifier = machine | {
                "vectors_per_class": counts,
                "classlabels_ints": [7, 3, 5, 1][: len(counts)],
                "coefficients": reals(9 * (len(counts) - 1)),
                "rho": reals(pairs),
            }
            for transform in ["NONE", "LOGISTIC"]:
                options = classifier | {"post_transform": transform}
                yield "SVMClassifier", plain_rows(), options, False
            classifier |= {"prob_a": reals(pairs, -2, -1), "prob_b": reals(pairs)}
            yield "SVMClassifier", plain_rows(), classifier, kernel == "RBF" and pairs > 1
    linear = {"kernel_params": [0.0, 0.0, 0.0], "rho": [0.2]}
    options = {"coefficients": reals(FEATURES), "post_transform": "LOGISTIC"}
    yield "SVMRegressor", plain_rows(), linear | options, False
    for count, low in [(2, 0.0), (2, -1.0), (3, -1.0)]:
        options = {"coefficients": reals(count * FEATURES, low), "classlabels_ints": range(count)}
        yield "SVMClassifier", plain_rows(), linear | options, False


def feature_cases():
    for dtype, count in [("f4", FEATURES), ("f8", 1), ("i8", FEATURES)]:
        yield "Scaler", plain_rows(dtype), {"offset": reals(count), "scale": reals(count)}, False
    for norm in ["MAX", "L1", "L2"]:
        yield "Normalizer", plain_rows() * (np.arange(43) > 0)[:, None], {"norm": norm}, False
        yield "Normalizer", plain_rows("i8")[0], {"norm": norm}, False
    for replaced, count in [(np.nan, FEATURES), (1.0, 1)]:
        options = {"replaced_value_float": replaced, "imputed_value_floats": reals(count)}
        yield "Imputer", edgy_rows(), options, False
    options = {"replaced_value_int64": 1, "imputed_value_int64s": range(FEATURES)}
    yield "Imputer", plain_rows("i8"), options, False
    yield "Binarizer", plain_rows(), {"threshold": 0.5}, False
    for x in [plain_rows(), plain_rows("i8")[0]]:
        yield "ArrayFeatureExtractor", {"x": x, "i": np.array([[4, 0], [0, 2]])}, {}, False
    parts = {"x": plain_rows(), "z": plain_rows()}
    yield "FeatureVectorizer", parts, {"inputdimensions": [3, 7]}, False
    for dtype in ["f4", "i8"]:
        yield "OneHotEncoder", plain_rows(dtype), {"cats_int64s": [2, -1, 0]}, False
    options = {"keys_int64s": [2, -1, 0, 2], "values_floats": reals(4), "default_float": 9.0}
    yield "LabelEncoder", plain_rows("i8"), options, True
    options = {"keys_floats": [1.0, np.nan, 0.0, -1.5], "values_int64s": [5, 6, 7, 8]}
    yield "LabelEncoder", edgy_rows(), options, False
    yield "ZipMap", plain_rows(), {"classlabels_int64s": range(FEATURES)}, False


def compare(function, peer, inputs):
    results = function(**inputs)
    results = results if isinstance(results, tuple) else [results]
    for actual, wanted in zip(results, peer.run(None, inputs), strict=True):
        if isinstance(wanted, list):
            wanted = np.array([list(row.values()) for row in wanted], "f4")
        np.testing.assert_allclose(np.asarray(actual), wanted, 1e-4, 1e-5, strict=True)


def check(op, inputs, attributes, compiles):
    inputs = inputs if isinstance(inputs, dict) else {"x": inputs}
    model = model_of(op, inputs, attributes)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    peer = onnxruntime.InferenceSession(model, options)
    compare(INTERPRETER.parse(model, "model.onnx"), peer, inputs)
    if compiles:
        function = COMPILER.parse(model, "model.onnx")
        for rows in [3, None, 1]:
            compare(function, peer, {name: x[:rows] for name, x in inputs.items()})
        assert not COMPILER.statistics.interpreted_calls, "it was interpreted"


def refusals():
    stump = {
        "n_targets": 1,
        "nodes_treeids": [0, 0, 0],
        "nodes_nodeids": [0, 1, 2],
        "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"],
        "nodes_featureids": [0, 0, 0],
        "nodes_values": [0.0, 0.0, 0.0],
        "nodes_truenodeids": [1, 0, 0],
        "nodes_falsenodeids": [2, 0, 0],
        "target_treeids": [0, 0],
        "target_nodeids": [1, 2],
        "target_ids": [0, 0],
        "target_weights": [1.0, 2.0],
    }
    for change, message in [
        ({"nodes_truenodeids": [0, 0, 0]}, "never reaches a leaf"),
        ({"nodes_truenodeids": [3, 0, 0]}, "tree 0 has no node 3"),
        ({"nodes_nodeids": [0, 1, 1]}, "two nodes 1"),
        ({"nodes_values": [0.0]}, "'nodes_values' has 1 items"),
        ({"nodes_modes": ["BRANCH", "LEAF", "LEAF"]}, "not a mode"),
        ({"nodes_featureids": [FEATURES, 0, 0]}, "read 6 features"),
        ({"target_ids": [0, 1]}, "weight for target 1"),
        ({"post_transform": "SQUARE"}, "not a post_transform"),
        ({"forest": 1}, "'forest' is not known"),
    ]:
        yield "TreeEnsembleRegressor", stump | change, message
    yield "LinearClassifier", {"classlabels_strings": ["a", "b"]}, "integer labels"
    yield "OneHotEncoder", {"cats_strings": ["a"]}, "encode the categories"
    yield "OneHotEncoder", {"cats_int64s": [99], "zeros": 0}, "in no category"
    yield "CategoryMapper", {}, "encode the features"


def check_refusal(op, attributes, message):
    inputs = {"x": plain_rows()}
    try:
        INTERPRETER.parse(model_of(op, inputs, attributes), "model.onnx")(**inputs)
    except irjit.Error as error:
        assert message in str(error), error
    else:
        raise AssertionError(f"there is no error that says '{message}'")


def main():
    groups = [regressor_cases, classifier_cases, linear_cases, support_vector_cases, feature_cases]
    checks = [(check, case) for group in groups for case in group()]
    checks += [(check_refusal, case) for case in refusals()]
    patterns = sys.argv[1:] or ["*"]
    checks = [each for each in checks if any(fnmatch.fnmatch(each[1][0], p) for p in patterns)]
    failures = 0
    for number, (function, case) in enumerate(checks):
        try:
            function(*case)
        except (AssertionError, irjit.Error) as error:
            failures += 1
            print(f"case {number}, {case[0]}: {error}", flush=True)
    print(f"{len(checks) - failures} of {len(checks)} pass")
    return 1 if failures or not checks else 0


if __name__ == "__main__":
    sys.exit(main())
