# Reductions, scans, softmax and sorting.


@helper
def axes_to_reduce(data: Tensor, axes, noop_with_empty_axes: int) -> List[int]:
    chosen = [] if axes is None else onnx_axes(axes, data.dim())
    everything = len(chosen) == 0 and not noop_with_empty_axes
    return [axis for axis in range(data.dim()) if everything or axis in chosen]


@helper
def onnx_reduce(data: Tensor, combine: str, axes, keepdims: int, noop_with_empty_axes: int):
    chosen = axes_to_reduce(data, axes, noop_with_empty_axes)
    return finished(reduced(data, chosen, combine), chosen, bool(keepdims))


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
    wide = as_real(data)
    total = onnx_reduce(wide * wide, "sum", axes, keepdims, noop_with_empty_axes)
    return cast_like(prim.sqrt(total), data)


def ReduceLogSum(
    data: Tensor, axes=None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Tensor:
    total = onnx_reduce(as_real(data), "sum", axes, keepdims, noop_with_empty_axes)
    return cast_like(prim.log(total), data)


def ReduceLogSumExp(
    data: Tensor, axes=None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Tensor:
    chosen = axes_to_reduce(data, axes, noop_with_empty_axes)
    return (
        cast_like(logsumexp(as_real(data), chosen, bool(keepdims)), data)
        if len(chosen) > 0
        else data
    )


def ReduceMean(
    data: Tensor, axes=None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Tensor:
    chosen = axes_to_reduce(data, axes, noop_with_empty_axes)
    if not prim.is_float(data.dtype):
        wide = data if data.dtype == torch.uint64 else data.long()
        total = onnx_reduce(wide, "sum", chosen, keepdims, 1)
        return cast_like(div(total, max(count_over(data, chosen), 1), rounding_mode="trunc"), data)
    total = onnx_reduce(at_least_f32(data), "sum", chosen, keepdims, 1)
    return cast_like(prim.div(total, count_over(data, chosen)), data)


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
    along = wrap_dim(prim.known(onnx_number(axis)), x.dim())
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


@since(29)
def LogCumSumExp(X: Tensor, *, axis: int = 0) -> Tensor:
    return logcumsumexp(X, axis)


@helper
@derivative(log_softmax_along_gradient)
def log_probabilities_along(x: Tensor, axes: List[int]) -> Tensor:
    """The peak's 1 is kept out of the sum, where it would round a tiny logarithm to 0."""
    shifted = prim.sub(x, reduced(x, axes, "max"))
    is_peak = shifted == 0
    ties = reduced(cast_like(is_peak, x), axes, "sum") - 1
    return shifted - log1p(reduced(prim.select(is_peak, 0.0, exp(shifted)), axes, "sum") + ties)


# Before opset 13 these three work on all the axes from `axis` on, taken as one.
def Softmax(input: Tensor, *, axis: int = 1) -> Tensor:
    return prim.reshape(softmax(Flatten(input, axis=axis), 1), input.shape)


@since(13)
def Softmax(input: Tensor, *, axis: int = -1) -> Tensor:
    return softmax(input, axis)


def LogSoftmax(input: Tensor, *, axis: int = 1) -> Tensor:
    return prim.reshape(LogSoftmax(Flatten(input, axis=axis)), input.shape)


@since(13)
def LogSoftmax(input: Tensor, *, axis: int = -1) -> Tensor:
    require_float(input, "LogSoftmax")
    return cast_like(log_probabilities_along(upcast_half(input), reduced_axes(input, axis)), input)


def Hardmax(input: Tensor, *, axis: int = 1) -> Tensor:
    return prim.reshape(mark_first_maximum(Flatten(input, axis=axis), 1), input.shape)


@since(13)
def Hardmax(input: Tensor, *, axis: int = -1) -> Tensor:
    return mark_first_maximum(input, axis)


@helper
def mark_first_maximum(x: Tensor, axis: int) -> Tensor:
    along = wrap_dim(axis, x.dim())
    return cast_like(prim.iota(x.shape, along) == argmax(x, along, True), x)


def TopK(X: Tensor, k: Tensor | int, *, axis: int = -1, largest: int = 1, sorted: int = 1):
    return topk(X, onnx_number(k), axis, bool(largest))


def Unique(X: Tensor, *, axis: Optional[int] = None, sorted: int = 1):
    values, inverse, counts = distinct_slices(X, axis, False)
    inverse = flatten(inverse)
    positions = positions_along(inverse, 0)
    first = prim.scatter(full_like(counts, len(inverse)), positions, [inverse], "min")
    if sorted:
        return values, first, inverse, counts
    order = argsort(first)
    values = index_select(values, 0 if axis is None else axis, order)
    return values, first[order], argsort(order)[inverse], counts[order]
