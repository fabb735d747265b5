# Reductions, scans, softmax and sorting.


@helper
def reduced_axes(data: Tensor, axes, noop_with_empty_axes: int) -> List[int]:
    chosen = [] if axes is None else onnx_axes(axes, data.dim())
    everything = len(chosen) == 0 and not noop_with_empty_axes
    return [axis for axis in range(data.dim()) if everything or axis in chosen]


@helper
def onnx_reduce(data: Tensor, combine: str, axes, keepdims: int, noop_with_empty_axes: int):
    chosen = reduced_axes(data, axes, noop_with_empty_axes)
    if len(chosen) == 0:
        return data
    result = prim.reduce(data, chosen, combine)
    if keepdims:
        return result
    return prim.reshape(
        result, [size for axis, size in enumerate(data.shape) if axis not in chosen]
    )


def ReduceSum(
    data: Tensor, axes=None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Tensor:
    return onnx_reduce(data, "sum", axes, keepdims, noop_with_empty_axes)


def ReduceProd(
    data: Tensor, axes=None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Tensor:
    return onnx_reduce(data, "product", axes, keepdims, noop_with_empty_axes)


def ReduceMax(
    data: Tensor, axes=None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Tensor:
    return onnx_reduce(data, "max", axes, keepdims, noop_with_empty_axes)


def ReduceMin(
    data: Tensor, axes=None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Tensor:
    return onnx_reduce(data, "min", axes, keepdims, noop_with_empty_axes)


def ReduceL1(
    data: Tensor, axes=None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Tensor:
    return onnx_reduce(prim.abs(data), "sum", axes, keepdims, noop_with_empty_axes)


def ReduceSumSquare(
    data: Tensor, axes=None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Tensor:
    wide = at_least_f32(data)
    return cast_like(onnx_reduce(wide * wide, "sum", axes, keepdims, noop_with_empty_axes), data)


def ReduceL2(
    data: Tensor, axes=None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Tensor:
    wide = at_least_f32(data)
    total = onnx_reduce(wide * wide, "sum", axes, keepdims, noop_with_empty_axes)
    return cast_like(prim.sqrt(total), data)


def ReduceLogSum(
    data: Tensor, axes=None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Tensor:
    total = onnx_reduce(at_least_f32(data), "sum", axes, keepdims, noop_with_empty_axes)
    return cast_like(prim.log(total), data)


def ReduceLogSumExp(
    data: Tensor, axes=None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Tensor:
    chosen = reduced_axes(data, axes, noop_with_empty_axes)
    return cast_like(logsumexp(data, chosen, bool(keepdims)), data) if len(chosen) > 0 else data


def ReduceMean(
    data: Tensor, axes=None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Tensor:
    chosen = reduced_axes(data, axes, noop_with_empty_axes)
    total = onnx_reduce(at_least_f32(data), "sum", chosen, keepdims, 1)
    return cast_like(prim.div(total, size_product([data.shape[axis] for axis in chosen])), data)


def ArgMax(data: Tensor, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Tensor:
    if select_last_index:
        return data.size(axis) - 1 - argmax(flip(data, [axis]), axis, bool(keepdims))
    return argmax(data, axis, bool(keepdims))


def ArgMin(data: Tensor, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Tensor:
    if select_last_index:
        return data.size(axis) - 1 - argmin(flip(data, [axis]), axis, bool(keepdims))
    return argmin(data, axis, bool(keepdims))


@helper
def onnx_scan(x: Tensor, combine: str, identity: int, axis: Tensor, exclusive: int, reverse: int):
    along = onnx_axis(prim.known(onnx_number(axis)), x.dim())
    values = flip(x, [along]) if reverse else x
    if exclusive:
        none = [0] * x.dim()
        values = narrow(
            prim.pad(values, identity, with_entry(none, along, 1), none), along, 0, x.shape[along]
        )
    result = prim.scan(values, along, combine)
    return flip(result, [along]) if reverse else result


def CumSum(x: Tensor, axis: Tensor, *, exclusive: int = 0, reverse: int = 0) -> Tensor:
    return onnx_scan(x, "sum", 0, axis, exclusive, reverse)


def CumProd(x: Tensor, axis: Tensor, *, exclusive: int = 0, reverse: int = 0) -> Tensor:
    return onnx_scan(x, "product", 1, axis, exclusive, reverse)


# Before opset 13 these three work on all the axes from `axis` on, taken as one.
def Softmax(input: Tensor, *, axis: int = 1) -> Tensor:
    return prim.reshape(softmax(Flatten(input, axis=axis), 1), input.shape)


@since(13)
def Softmax(input: Tensor, *, axis: int = -1) -> Tensor:
    return softmax(input, axis)


def LogSoftmax(input: Tensor, *, axis: int = 1) -> Tensor:
    return prim.reshape(log_softmax(Flatten(input, axis=axis), 1), input.shape)


@since(13)
def LogSoftmax(input: Tensor, *, axis: int = -1) -> Tensor:
    return log_softmax(input, axis)


def Hardmax(input: Tensor, *, axis: int = 1) -> Tensor:
    return prim.reshape(mark_first_maximum(Flatten(input, axis=axis), 1), input.shape)


@since(13)
def Hardmax(input: Tensor, *, axis: int = -1) -> Tensor:
    return mark_first_maximum(input, axis)


@helper
def mark_first_maximum(x: Tensor, axis: int) -> Tensor:
    along = onnx_axis(axis, x.dim())
    return cast_like(prim.iota(x.shape, along) == argmax(x, along, True), x)


def TopK(X: Tensor, k: Tensor | int, *, axis: int = -1, largest: int = 1, sorted: int = 1):
    along = onnx_axis(axis, X.dim())
    count = onnx_number(k)
    size = X.shape[along]
    assert 0 <= count and count <= size, f"cannot take the top {count} of {size}"
    order = prim.argsort(at_least_f32(X), along, bool(largest))
    indices = narrow(order, along, 0, count)
    return gather(X, along, indices), indices


@helper
def unique_rows(rows: Tensor, in_order: int):
    """For the distinct rows: where each first occurs, which one each row is, and their counts."""
    count, width = rows.shape
    order = prim.iota([count], 0)
    for step in range(width):
        order = order[prim.argsort(rows[order, width - 1 - step], 0, False)]
    ranked = rows[order]
    positions = prim.iota([count], 0)
    starts = (ranked != ranked[prim.max(positions - 1, 0)]).any(1) | (positions == 0)
    first = order[starts]
    inverse = prim.scatter(positions, prim.scan(starts.long(), 0, "sum") - 1, [order], "replace")
    if not in_order:
        by_position = prim.argsort(first, 0, False)
        first = first[by_position]
        inverse = prim.argsort(by_position, 0, False)[inverse]
    return first, inverse, prim.scatter(zeros_like(first), ones_like(inverse), [inverse], "sum")


def Unique(X: Tensor, *, axis: Optional[int] = None, sorted: int = 1):
    data = flatten(X) if axis is None else X
    along = 0 if axis is None else onnx_axis(axis, X.dim())
    rows = Flatten(movedim(at_least_f32(data), along, 0), axis=1)
    first, inverse, counts = unique_rows(rows, sorted)
    return index_select(data, along, first), first, inverse, counts
