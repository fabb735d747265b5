# Pooling is a reduction over sliding windows of a padded tensor. The spatial axes are the last
# ones, and each window adds one axis after them.


class Sliding(NamedTuple):
    """One entry for each spatial axis."""

    kernel: List[int]
    stride: List[int]
    padding: List[int]
    dilation: List[int]
    counts: List[int]


def sliding_over(extents: List[int], kernel_size, stride, padding, dilation, ceil_mode: bool):
    rank = len(extents)
    kernel = per_axis(kernel_size, rank, "kernel_size")
    is_default = stride is None or (not isinstance(stride, int) and len(stride) == 0)
    strides = kernel if is_default else per_axis(stride, rank, "stride")
    low = checked_shape(per_axis(padding, rank, "padding"))
    gaps = positive_per_axis(dilation, rank, "dilation")
    counts = []
    for extent, width, step, before, gap in zip(extents, kernel, strides, low, gaps):
        assert min(width, step) > 0, "kernel_size and stride must be positive"
        room = extent + 2 * before - gap * (width - 1) - 1
        count = room // step + 1
        if ceil_mode:
            # No window may start in the padding after the input.
            count = min((room + step - 1) // step, (extent + before - 1) // step) + 1
        assert count > 0, f"a window of {width} does not fit a dimension of size {extent}"
        counts.append(count)
    return Sliding(kernel, strides, low, gaps, counts)


def pooled_extents(x: Tensor, rank: int) -> List[int]:
    assert rank < x.dim() <= rank + 2, f"{prim.describe(x)} does not have {rank} spatial axes"
    return x.shape[-rank:]


def pool_sliding(x: Tensor, rank: int, kernel_size, stride, padding, dilation, ceil_mode: bool):
    sliding = sliding_over(
        pooled_extents(x, rank), kernel_size, stride, padding, dilation, ceil_mode
    )
    for width, before, gap in zip(sliding.kernel, sliding.padding, sliding.dilation):
        assert 2 * before <= gap * (width - 1) + 1, "padding can be at most half the kernel size"
    return sliding


def windows_of(x: Tensor, sliding: Sliding, fill: Scalar) -> Tensor:
    kernel, stride, low, dilation, counts = sliding
    first = x.dim() - len(kernel)
    high = []
    for axis, extent in enumerate(x.shape[first:]):
        span = (counts[axis] - 1) * stride[axis] + (kernel[axis] - 1) * dilation[axis] + 1
        high.append(max(span - extent - low[axis], 0))
    result = x
    if not prim.provably(sum(low) + sum(high) == 0):
        result = prim.pad(x, prim.tensor(fill, x.dtype), [0] * first + low, [0] * first + high)
    for axis, count in enumerate(counts):
        result = prim.window(
            result, first + axis, count, kernel[axis], stride[axis], dilation[axis]
        )
    return result


def reduce_last(x: Tensor, count: int, combine: str) -> Tensor:
    axes = list(range(x.dim() - count, x.dim()))
    return prim.reshape(prim.reduce(x, axes, combine), x.shape[:-count])


def flat_positions(extents: List[int]) -> Tensor:
    return prim.reshape(prim.iota([count_of(extents)], 0), extents)


def positions_of_peaks(windows: Tensor, positions: Tensor, peaks: Tensor, rank: int) -> Tensor:
    """`positions` is -1 in the padding. The first peak counts, or else the last NaN."""
    is_peak = (windows == prim.reshape(peaks, peaks.shape + [1] * rank)) & (positions >= 0)
    first = reduce_last(where(is_peak, positions, highest_of(torch.int64)), rank, "min")
    if not prim.is_float(windows.dtype):
        return first
    return where(
        isnan(peaks), reduce_last(where(isnan(windows), positions, -1), rank, "max"), first
    )


def max_pool_indices(x: Tensor, peaks: Tensor, sliding: Sliding) -> Tensor:
    rank = len(sliding.kernel)
    positions = windows_of(flat_positions(x.shape[-rank:]), sliding, -1)
    return positions_of_peaks(windows_of(x, sliding, lowest_of(x.dtype)), positions, peaks, rank)


def unpooled(values: Tensor, indices: Tensor, shape: List[int], rank: int, combine: str) -> Tensor:
    """Zeros of `shape`, with each value at its flat spatial position."""
    planes = filled(shape[:-rank] + [count_of(shape[-rank:])], 0, values.dtype)
    places = coordinates_along(flatten(indices, -rank), planes.dim() - 1)
    return prim.reshape(scattered(planes, flatten(values, -rank), places, combine), shape)


def window_peaks_gradient(grad, result, x, sliding):
    indices = max_pool_indices(x, result, sliding)
    return (unpooled(grad, indices, x.shape, len(sliding.kernel), "sum"),)


@derivative(window_peaks_gradient)
def window_peaks(x: Tensor, sliding: Sliding) -> Tensor:
    windows = windows_of(upcast_half(x), sliding, lowest_of(x.dtype))
    return prim.cast(reduce_last(windows, len(sliding.kernel), "max"), x.dtype)


def peaks_with_indices(x: Tensor, sliding: Sliding):
    peaks = window_peaks(x, sliding)
    return peaks, max_pool_indices(x, peaks, sliding)


def window_sizes(extents: List[int], sliding: Sliding, include_padding: bool) -> Tensor | int:
    """How many elements each window averages."""
    total = 1
    for axis, extent in enumerate(extents):
        width = sliding.kernel[axis]
        before = sliding.padding[axis]
        step = sliding.stride[axis]
        lowest = -before if include_padding else 0
        highest = extent - lowest
        last_end = (sliding.counts[axis] - 1) * step - before + width
        if prim.provably((lowest == -before) & (last_end <= highest)):
            total = total * width
        else:
            start = prim.iota([sliding.counts[axis]], 0) * step - before
            inside = prim.min(start + width, highest) - prim.max(start, lowest)
            total = total * along_axis(inside, axis, len(extents))
    return total


def window_means(x: Tensor, sliding: Sliding, include_padding: bool, divisor: int | None) -> Tensor:
    rank = len(sliding.kernel)
    assert divisor is None or divisor != 0, "the divisor cannot be zero"
    total = reduce_last(windows_of(accumulator_for(upcast_half(x), None), sliding, 0), rank, "sum")
    count = window_sizes(x.shape[-rank:], sliding, include_padding) if divisor is None else divisor
    return prim.cast(prim.div(total, count), x.dtype)


def adaptive_sizes(x: Tensor, rank: int, output_size) -> List[int]:
    extents = pooled_extents(x, rank)
    wanted = [output_size] * rank if isinstance(output_size, int) else list(output_size)
    assert len(wanted) == rank, f"output_size needs {rank} entries, but has {len(wanted)}"
    return checked_shape([old if new is None else new for old, new in zip(extents, wanted)])


def require_pooled_elements(x: Tensor, rank: int):
    for extent in pooled_extents(x, rank):
        assert extent > 0, f"cannot pool over an empty axis of the shape {x.shape}"


def adaptive_windows(x: Tensor, axis: int, count: int, fill: Scalar):
    """Windows of uneven length, filled up to the longest on a new last axis; and their lengths."""
    extent = x.size(axis)
    divisor = max(count, 1)
    if prim.provably(extent % divisor == 0):
        width = extent // divisor
        return prim.window(x, axis, count, width, width, 1), width
    extents = with_entry(x.shape, axis, count) + [min(extent // divisor + 2, extent)]
    coordinates = [prim.iota(extents, other) for other in range(x.dim())]
    cell = prim.iota([count], 0)
    start = prim.div(cell * extent, divisor)
    lengths = prim.div((cell + 1) * extent + divisor - 1, divisor) - start
    offset = prim.iota(extents, x.dim())
    coordinates[axis] = along_axis(start, axis, len(extents)) + offset
    outside = offset >= along_axis(lengths, axis, len(extents))
    return masked_fill(prim.gather(x, coordinates), outside, fill), along_axis(
        lengths, axis, x.dim()
    )


def adaptive_means(x: Tensor, rank: int, output_size) -> Tensor:
    require_float(x, "adaptive average pooling")
    counts = adaptive_sizes(x, rank, output_size)
    result = upcast_half(x)
    first = x.dim() - rank
    if prim.provably(count_of(counts) == 1):
        return prim.cast(averaged(result, list(range(first, x.dim()))), x.dtype)
    require_pooled_elements(x, rank)
    for axis, count in enumerate(counts):
        windows, lengths = adaptive_windows(result, first + axis, count, 0)
        result = reduce_last(windows, 1, "sum") / lengths
    return prim.cast(result, x.dtype)


def adaptive_peaks(x: Tensor, rank: int, output_size):
    require_pooled_elements(x, rank)
    windows = upcast_half(prim.detach(x))
    positions = flat_positions(pooled_extents(x, rank))
    for axis, count in enumerate(adaptive_sizes(x, rank, output_size)):
        windows = adaptive_windows(windows, x.dim() - rank + axis, count, lowest_of(x.dtype))[0]
        positions = adaptive_windows(positions, axis, count, -1)[0]
    indices = positions_of_peaks(windows, positions, reduce_last(windows, rank, "max"), rank)
    peaks = gathered(flatten(x, -rank), x.dim() - rank, flatten(indices, -rank))
    return prim.reshape(peaks, indices.shape), indices


def unpooled_checked(x: Tensor, indices: Tensor, sizes: List[int]) -> Tensor:
    places = checked_indices(prim.conform(indices, x.shape), count_of(sizes))
    extent = x.shape[: -len(sizes)] + checked_shape(sizes)
    return unpooled(x, places, extent, len(sizes), "replace")
