# What the models of ai.onnx.ml share. Their specification leaves much open, and converters write
# for ONNX Runtime, so these follow it. The reader gives every list of numbers as a tensor.

# By TreeEnsemble's codes as ONNX Runtime reads them. The specification has 1 and 2 the other way.
POST_TRANSFORMS = ["NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO", "PROBIT"]


@helper
def as_rows(x: Tensor) -> Tensor:
    assert x.dim() == 1 or x.dim() == 2, f"the input must have 1 or 2 axes, not {prim.describe(x)}"
    return x.unsqueeze(0) if x.dim() == 1 else x


@helper
def count_of(values: Optional[Tensor]) -> int:
    return 0 if values is None else values.numel()


@helper
def inner_products(x: Tensor, vectors: Tensor, count: int) -> Tensor:
    return x @ as_vectors(vectors, count, x).t()


@helper
def as_vectors(values: Tensor, count: int, x: Tensor) -> Tensor:
    assert count > 0 and values.numel() % count == 0, (
        f"{values.numel()} coefficients do not make {count} vectors"
    )
    length = values.numel() // count
    assert x.size(1) == length, f"the model takes {length} features, not {x.size(1)}"
    return values.reshape(count, length)


@helper
def probit(p: Tensor) -> Tensor:
    """By Winitzki's approximation of erfinv, which is good to about two digits."""
    x = 2 * p - 1
    logarithm = log((1 - x) * (1 + x))
    middle = 2 / (3.14159 * 0.147) + 0.5 * logarithm
    size = sqrt(sqrt(middle * middle - logarithm / 0.147) - middle)
    return 1.4142135623730951 * where(x < 0, -size, size)


@helper
def softmax_of_nonzeros(scores: Tensor) -> Tensor:
    largest = scores.amax(1, True)
    counts = abs(scores) > 1e-7
    powers = exp(scores - largest)
    total = where(counts, powers, 0.0).sum(1, True)
    return where(counts, powers, scores * exp(-largest)) / total


@helper
def transformed(scores: Tensor, transform: str) -> Tensor:
    """A lone score is changed only by PROBIT."""
    assert transform in POST_TRANSFORMS, f"'{transform}' is not a post_transform"
    if transform == "PROBIT":
        return probit(scores)
    if transform == "NONE" or scores.size(1) == 1:
        return scores
    if transform == "LOGISTIC":
        return sigmoid(scores)
    return softmax(scores, 1) if transform == "SOFTMAX" else softmax_of_nonzeros(scores)


@helper
def both_classes(score: Tensor, transform: str, is_probability: bool) -> Tensor:
    """The two scores of a binary classifier that computes only the second."""
    assert transform in POST_TRANSFORMS, f"'{transform}' is not a post_transform"
    assert transform != "PROBIT", (
        "PROBIT gives a binary classifier with one score no second one: use NONE or LOGISTIC"
    )
    if transform == "LOGISTIC":
        return sigmoid(cat([-score, score], 1))
    return cat([1 - score if is_probability else -score, score], 1)


@helper
def best_class(scores: Tensor) -> Tensor:
    """The first of the largest. A NaN wins only in the first place."""
    is_later = positions_along(scores, 1) > 0
    return where(isnan(scores) & is_later, -float("inf"), scores).argmax(1)


@helper
def labels_at(labels: Tensor, classes: Tensor) -> Tensor:
    return prim.gather(labels, [prim.cast(classes, torch.int64)])


def ZipMap(X: Tensor, *, classlabels_int64s: Tensor):
    """A map for each row would hold just that row, under the labels in their order."""
    rows = as_rows(X)
    count = classlabels_int64s.numel()
    assert rows.size(1) == count, f"there are {count} labels for {rows.size(1)} scores"
    return rows
