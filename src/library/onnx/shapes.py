# Operators that make tensors, or only move their elements.


def Identity(input):
    return input


def Constant(*, value: Tensor | Complex):
    return value


def Constant(*, sparse_value: Tensor | Complex):
    return sparse_value


def Constant(*, value_int: int) -> Tensor:
    return prim.tensor(value_int, torch.int64)


def Constant(*, value_ints: List[int]) -> Tensor:
    return prim.tensor(value_ints, torch.int64)


def Constant(*, value_float: float) -> Tensor:
    return prim.tensor(value_float, torch.float32)


def Constant(*, value_floats: List[float]) -> Tensor:
    return prim.tensor(value_floats, torch.float32)


def Constant(*, value_string=None, value_strings=None) -> Tensor:
    assert value_string is None and value_strings is None, "string tensors are out of scope"
    raise ValueError("a constant needs a value")


def ConstantOfShape(input: Tensor, *, value: Optional[Tensor] = None) -> Tensor:
    fill = prim.tensor(0.0, torch.float32) if value is None else reshape(value, [])
    return prim.expand(fill, onnx_sizes(input))


def EyeLike(input: Tensor, *, dtype: Optional[int] = None, k: int = 0) -> Tensor:
    rows, columns = input.shape
    diagonal = prim.iota([rows, 1], 0) + k == prim.iota([1, columns], 1)
    return prim.cast(diagonal, onnx_dtype(dtype, prim.dtype(input)))


def Range(start: Tensor, limit: Tensor, delta: Tensor, *, stash_type: int = 1) -> Tensor:
    if prim.is_float(start.dtype) and prim.element_size(start.dtype) == 2:
        wide = onnx_choice("stash_type", stash_type, {1: torch.float32, 11: torch.float64})
        return cast_like(Range(*[prim.cast(x, wide) for x in [start, limit, delta]]), start)
    first, end, step = onnx_number(start), onnx_number(limit), onnx_number(delta)
    assert step != 0, "the step of a range cannot be zero"
    if prim.is_float(prim.dtype(start)):
        count = math.ceil((end - first) / step)
    else:
        count = -((first - end) // step)
    return cast_like(prim.iota([max(count, 0)], 0), start) * step + first


def Shape(data: Tensor | Complex, *, start: int = 0, end: Optional[int] = None) -> Tensor:
    return prim.tensor(prim.shape(data.real)[start:end], torch.int64)


def Size(data: Tensor | Complex) -> Tensor:
    return prim.tensor(data.numel(), torch.int64)


@helper
def copies_axis(size: int, own: int) -> bool:
    """Whether the size is a 0 that stands for the axis's own size."""
    if prim.is_constant(size) or prim.provably(size == own):
        return prim.provably(size == 0)
    differs = max(size, 1 - own) == 0
    if prim.guardedly(differs):
        return True
    assert not differs, "a computed size is 0, which would copy the axis; allowzero keeps it 0"
    return False


@helper
def is_placeholder(size: int) -> bool:
    """Whether a computed size is 0 or -1. An object checks that it is not negative."""
    return prim.guardedly(size == 0) or prim.assume(size < 0, False)


@linear_in_first
def Reshape(data: Tensor, shape: Tensor | List[int], *, allowzero: int = 0) -> Tensor:
    sizes = []
    for axis, size in enumerate(onnx_list(shape)):
        if not prim.provably(size >= 0) and is_placeholder(size):
            size = prim.known(size)
        if not allowzero and axis >= data.dim():
            assert not prim.provably(size == 0), f"{prim.describe(data)} has no axis {axis} to copy"
        elif not allowzero and copies_axis(size, data.shape[axis]):
            size = data.shape[axis]
        sizes.append(size)
    return reshape(data, sizes)


@linear_in_first
def Flatten(input: Tensor, *, axis: int = 1) -> Tensor:
    shape = prim.shape(input)
    split = wrap_dim(axis, len(shape)) if axis != len(shape) else axis
    return prim.reshape(input, [count_of(shape[:split]), count_of(shape[split:])])


@linear_in_first
def Squeeze(data: Tensor, axes=None) -> Tensor:
    shape = prim.shape(data)
    chosen = [] if axes is None else onnx_axes(axes, len(shape))
    if len(chosen) == 0:
        return squeeze(data)
    for axis in chosen:
        assert shape[axis] == 1, f"cannot squeeze axis {axis} of {prim.describe(data)}"
    return prim.reshape(data, [size for axis, size in enumerate(shape) if axis not in chosen])


@linear_in_first
def Unsqueeze(data: Tensor, axes) -> Tensor:
    added = onnx_list(axes)
    shape = list(prim.shape(data))
    rank = len(shape) + len(added)
    chosen = onnx_axes(added, rank)
    for axis in range(rank):
        if axis in chosen:
            shape.insert(axis, 1)
    return prim.reshape(data, shape)


@linear_in_first
def Transpose(data: Tensor, *, perm: Optional[List[int]] = None) -> Tensor:
    return permute(data, list(range(data.dim() - 1, -1, -1)) if perm is None else perm)


@linear_in_first
def Expand(input: Tensor, shape: Tensor) -> Tensor:
    return prim.expand(input, prim.broadcast_shapes(prim.shape(input), onnx_sizes(shape)))


@linear_in_first
def Tile(input: Tensor, repeats: Tensor) -> Tensor:
    counts = onnx_sizes(repeats)
    assert len(counts) == input.dim(), f"{prim.describe(input)} needs {input.dim()} repeats"
    return repeat(input, counts)


@linear_in_first
def Concat(*inputs: Tensor, axis: int) -> Tensor:
    return cat(inputs, axis)


@linear_in_first
def Split(
    input: Tensor,
    split=None,
    *,
    axis: int = 0,
    num_outputs: Optional[int] = None,
    output_count: int,
):
    if is_given(split):
        return tuple(split_with_sizes(input, onnx_sizes(split), axis))
    count = output_count if num_outputs is None else num_outputs
    size = input.size(axis)
    part = (size + count - 1) // count
    return tuple(split_with_sizes(input, [part] * (count - 1) + [size - part * (count - 1)], axis))


@helper
def slice_backwards(x: Tensor, axis: int, start: int, end: int, step: int) -> Tensor:
    size = x.shape[axis]
    first = min(max(wrap_position(start, size), 0), size - 1)
    last = min(max(wrap_position(end, size), -1), size - 1)
    return sliced(x, axis, first, max(-((first - last) // step), 0), step)


@linear_in_first
def Slice(data: Tensor, starts, ends, axes=None, steps: Optional[Tensor] = None) -> Tensor:
    lows, highs = onnx_list(starts), onnx_list(ends)
    chosen = onnx_axes(list(range(len(lows))) if axes is None else axes, data.dim())
    strides = [1] * len(lows) if steps is None else prim.known(prim.items(steps))
    assert len(highs) == len(lows) and len(chosen) == len(lows) and len(strides) == len(lows), (
        "starts, ends, axes and steps must have one length"
    )
    for axis, start, end, step in zip(chosen, lows, highs, strides):
        if step < 0:
            data = slice_backwards(data, axis, start, end, step)
        else:
            data = data.slice(axis, start, end, step)
    return data


@helper
def pad_or_crop(x: Tensor, fill, low: List[int], high: List[int]) -> Tensor:
    """Negative amounts remove elements."""
    pairs = []
    for size, before, after in zip(x.shape, low, high):
        # A crop that passes the far end takes the rest from the padding there.
        before, after = (
            max(before, -size) + min(after + size, 0),
            max(after, -size) + min(before + size, 0),
        )
        pairs = [before, after] + pairs
    return constant_pad_nd(x, pairs, fill)


@helper
def pad_from_inside(x: Tensor, axis: int, low: int, high: int, mode: str) -> Tensor:
    """Negative amounts crop first, and the padding repeats only what is left."""
    first = max(-low, 0)
    size = x.shape[axis] - first - max(-high, 0)
    length = size + max(low, 0) + max(high, 0)
    assert size > 0 or (size == 0 and length == 0), f"cannot pad an empty axis in mode '{mode}'"
    source = prim.iota([max(length, 0)], 0) - max(low, 0)
    if mode == "wrap":
        source = prim.rem(prim.rem(source, max(size, 1)) + size, max(size, 1))
    elif mode == "reflect":
        source = size - 1 - prim.abs(prim.rem(prim.abs(source), max(2 * size - 2, 1)) - (size - 1))
    else:
        source = prim.min(prim.max(source, 0), size - 1)
    return taken_along(x, axis, source + first)


def Pad(
    data: Tensor,
    pads,
    constant_value: Optional[Tensor] = None,
    axes: Optional[Tensor] = None,
    *,
    mode: str = "constant",
    value: float = 0.0,
) -> Tensor:
    amounts = onnx_list(pads)
    chosen = onnx_axes(axes, data.dim())
    assert len(amounts) == 2 * len(chosen), f"expected {2 * len(chosen)} pads, not {len(amounts)}"
    low, high = [0] * data.dim(), [0] * data.dim()
    for position, axis in enumerate(chosen):
        low[axis] = amounts[position]
        high[axis] = amounts[position + len(chosen)]
    if onnx_choice("mode", mode, ["constant", "edge", "reflect", "wrap"]) == "constant":
        fill = reshape(constant_value, []) if is_given(constant_value) else value
        return pad_or_crop(data, fill, low, high)
    for axis in chosen:
        if not (prim.provably(low[axis] == 0) and prim.provably(high[axis] == 0)):
            data = pad_from_inside(data, axis, low[axis], high[axis], mode)
    return data


@linear_in_first
def CenterCropPad(input_data: Tensor, shape: Tensor, *, axes: Optional[List[int]] = None) -> Tensor:
    low, high = [0] * input_data.dim(), [0] * input_data.dim()
    chosen, sizes = onnx_axes(axes, input_data.dim()), onnx_sizes(shape)
    assert len(sizes) == len(chosen), f"expected {len(chosen)} sizes, not {len(sizes)}"
    for axis, size in zip(chosen, sizes):
        growth = size - input_data.shape[axis]
        low[axis] = max(growth, 0) // 2 - max(-growth, 0) // 2
        high[axis] = growth - low[axis]
    return pad_or_crop(input_data, 0, low, high)


@linear_in_first
def DepthToSpace(input: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    if onnx_choice("mode", mode, ["DCR", "CRD"]) == "CRD":
        return pixel_shuffle(input, blocksize)
    batch, channels, height, width = input.shape
    depth = channels // (blocksize * blocksize)
    blocks = reshape(input, [batch, blocksize, blocksize, depth, height, width])
    moved = prim.permute(blocks, [0, 3, 4, 1, 5, 2])
    return prim.reshape(moved, [batch, depth, height * blocksize, width * blocksize])


@linear_in_first
def SpaceToDepth(input: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    if onnx_choice("mode", mode, ["DCR", "CRD"]) == "CRD":
        return pixel_unshuffle(input, blocksize)
    batch, channels, height, width = input.shape
    rows, columns = height // blocksize, width // blocksize
    blocks = reshape(input, [batch, channels, rows, blocksize, columns, blocksize])
    moved = prim.permute(blocks, [0, 3, 5, 1, 2, 4])
    return prim.reshape(moved, [batch, channels * blocksize * blocksize, rows, columns])


@linear_in_first
def Trilu(input: Tensor, k: Optional[Tensor] = None, *, upper: int = 1) -> Tensor:
    diagonal = 0 if k is None else onnx_number(k)
    return triu(input, diagonal) if upper else tril(input, diagonal)
