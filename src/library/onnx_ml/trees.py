# Ensembles of decision trees. frontend/onnx/forest.c packs their nodes as the model is read.

AGGREGATES = ["AVERAGE", "SUM", "MIN", "MAX"]


class Forest(NamedTuple):
    leaves: Tensor
    places: Tensor
    nodes: Tensor
    roots: Tensor
    columns: Tensor  # the feature of each column of keys, and its key for a missing value
    marks: Tensor  # which weights of `leaves` the model gives
    sure_targets: Tensor  # those that every row gets a weight for
    feature_count: int
    has_unsure_targets: int  # that only some rows get a weight for
    has_several_targets: int
    has_negative_weights: int


@helper
def keys_of(x: Tensor, forest: Forest) -> Tensor:
    """Integers whose unsigned order is that of the features."""
    assert x.size(1) >= forest.feature_count, (
        f"the trees read {forest.feature_count} features, but the input has {x.size(1)}"
    )
    features = prim.gather(x, [prim.iota([x.size(0), 1], 0), forest.columns[:1]])
    bits = prim.bitcast(prim.cast(features, torch.float64), torch.int64)
    keys = where(bits < 0, ~bits, bits ^ (-9223372036854775807 - 1))
    return where(isnan(features), forest.columns[1:], keys)


@helper
def tree_features(X: Tensor) -> Tensor:
    return prim.cast(as_rows(X), torch.float64 if X.dtype == torch.float64 else torch.float32)


@helper
def combined_leaves(x: Tensor, forest: Forest, leaves: Tensor, combine: str) -> Tensor:
    count = forest.sure_targets.numel()
    keys = keys_of(x, forest)
    return prim.forest(leaves, forest.places, forest.nodes, forest.roots, keys, count, combine)


@helper
def has_scores(x: Tensor, forest: Forest) -> Tensor:
    if not forest.has_unsure_targets:
        return forest.sure_targets.unsqueeze(0)
    return combined_leaves(x, forest, prim.cast(forest.marks, torch.float32), "max") > 0


@helper
def aggregated(x: Tensor, forest: Forest, aggregate: str) -> Tensor:
    assert aggregate in AGGREGATES, f"'{aggregate}' is not an aggregate_function"
    leaves = prim.cast(forest.leaves, prim.promote_types(x.dtype, forest.leaves.dtype))
    if aggregate == "MIN" or aggregate == "MAX":
        extremes = combined_leaves(x, forest, leaves, "min" if aggregate == "MIN" else "max")
        return where(has_scores(x, forest), extremes, 0.0)
    totals = combined_leaves(x, forest, leaves, "sum")
    return totals / forest.roots.size(0) if aggregate == "AVERAGE" else totals


@helper
def with_base(scores: Tensor, base: Optional[Tensor]) -> Tensor:
    count = count_of(base)
    assert count == 0 or count == scores.size(1), (
        f"there are {count} base values for {scores.size(1)} targets"
    )
    return scores + base.reshape(count) if count else scores


def TreeEnsembleRegressor(
    X: Tensor,
    *,
    forest,
    n_targets: int,
    aggregate_function: str = "SUM",
    base_values: Optional[Tensor] = None,
    base_values_as_tensor: Optional[Tensor] = None,
    post_transform: str = "NONE",
):
    """Of several targets, one that no leaf has a weight for is 0, whatever its base value."""
    x, trees = tree_features(X), Forest(*forest)
    base = base_values if count_of(base_values) else base_values_as_tensor
    scores = with_base(aggregated(x, trees, aggregate_function), base)
    if n_targets > 1 and count_of(base):
        scores = where(has_scores(x, trees), scores, 0.0)
    return transformed(prim.cast(scores, torch.float32), post_transform)


@helper
def classified_in_two(
    x: Tensor, totals: Tensor, forest: Forest, base: Optional[Tensor], transform: str
):
    """Converters give weights to class 0 alone, and mean by their total the score of class 1: its
    probability if no weight is negative, and otherwise its margin."""
    count = count_of(base)
    assert count <= 2, f"there are {count} base values for 2 classes"
    has_first, has_second = has_scores(x, forest).split(1, 1)
    first = totals[:, :1] + base.reshape(count)[0] if count else totals[:, :1]
    second = totals[:, 1:]
    if count == 2:
        second = where(has_second, totals[:, :1] + base.reshape(count)[1], 0.0)
        first = where(has_second, -second, first)
    first = where(has_first, first, 0.0)
    is_probability = not forest.has_several_targets and not forest.has_negative_weights
    classes = where(has_second, second, first)[:, 0] > (0.5 if is_probability else 0.0)
    scores = transformed(prim.cast(cat([first, second], 1), torch.float32), transform)
    if count == 2 or prim.known(prim.items(forest.sure_targets))[1]:
        return classes, scores
    lone = both_classes(prim.cast(first, torch.float32), transform, is_probability)
    return classes, where(has_second, scores, lone)


def TreeEnsembleClassifier(
    X: Tensor,
    *,
    forest,
    classlabels_int64s: Tensor,
    base_values: Optional[Tensor] = None,
    base_values_as_tensor: Optional[Tensor] = None,
    post_transform: str = "NONE",
):
    x, trees = tree_features(X), Forest(*forest)
    base = base_values if count_of(base_values) else base_values_as_tensor
    totals = aggregated(x, trees, "SUM")
    if totals.size(1) == 2:
        classes, scores = classified_in_two(x, totals, trees, base, post_transform)
        return labels_at(classlabels_int64s, classes), scores
    scores = with_base(totals, base)
    candidates = scores if count_of(base) else where(has_scores(x, trees), scores, -float("inf"))
    labels = labels_at(classlabels_int64s, best_class(candidates))
    return labels, transformed(prim.cast(scores, torch.float32), post_transform)


@since(5)
def TreeEnsemble(
    X: Tensor, *, forest, n_targets: int, aggregate_function: int = 1, post_transform: int = 0
):
    assert 0 <= aggregate_function < 4, f"{aggregate_function} is not an aggregate_function"
    assert 0 <= post_transform < 5, f"{post_transform} is not a post_transform"
    scores = aggregated(tree_features(X), Forest(*forest), AGGREGATES[aggregate_function])
    return prim.cast(transformed(scores, POST_TRANSFORMS[post_transform]), X.dtype)
