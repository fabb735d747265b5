# Operators that copy elements to other places: joining, repeating, flipping and padding.


@linear_in_first
@strides("format of all")
def cat(tensors: List[Tensor], dim: int = 0) -> Tensor:
    assert len(tensors) > 0, "cat needs at least one tensor"
    rows = prim.stacked(tensors)
    if rows is not None:
        assert rows.dim() > 1, "cat cannot join tensors of rank 0"
        along = wrap_dim(dim, rows.dim() - 1)
        return prim.copy(flatten(movedim(rows, 0, along), along, along + 1))
    dtype = prim.dtype(tensors[0])
    rank = 0
    for x in tensors:
        assert len(prim.shape(x)) > 0, "cat cannot join tensors of rank 0"
        dtype = prim.promote_types(dtype, prim.dtype(x))
        rank = max(rank, len(prim.shape(x)))
    # An empty vector joins with anything.
    parts = []
    for x in tensors:
        if len(prim.shape(x)) == 1 and rank > 1:
            assert len(x) == 0, f"cannot join {prim.describe(x)} and a tensor of rank {rank}"
        elif len(prim.shape(x)) > 1 or not prim.provably(len(x) == 0):
            parts.append(x)
    if len(parts) == 0:
        return prim.cast(tensors[0], dtype)
    axis = wrap_dim(dim, rank)
    common = prim.shape(parts[0])
    conformed = []
    for x in parts:
        sizes = prim.shape(x)
        assert len(sizes) == len(common) and with_entry(common, axis, sizes[axis]) == sizes, (
            f"cannot join {prim.describe(parts[0])} and {prim.describe(x)} along dimension {axis}"
        )
        conformed.append(prim.cast(prim.conform(x, with_entry(common, axis, sizes[axis])), dtype))
    return conformed[0] if len(conformed) == 1 else prim.concat(conformed, axis)


@linear_in_first
@strides("format of all")
def concat(tensors: List[Tensor], dim: int = 0) -> Tensor:
    return cat(tensors, dim)


@linear_in_first
@strides("format of all")
def concatenate(tensors: List[Tensor], dim: int = 0) -> Tensor:
    return cat(tensors, dim)


@linear_in_first
@strides("unknown if channels last")
def stack(tensors: List[Tensor], dim: int = 0) -> Tensor:
    assert len(tensors) > 0, "stack needs at least one tensor"
    rows = prim.stacked(tensors)
    if rows is not None:
        return prim.copy(movedim(rows, 0, dim))
    common = prim.shape(tensors[0])
    axis = wrap_dim(dim, len(common) + 1)
    layer = common[:axis] + [1] + common[axis:]
    dtype = prim.dtype(tensors[0])
    for x in tensors:
        assert prim.shape(x) == common, (
            f"cannot stack {prim.describe(tensors[0])} and {prim.describe(x)}"
        )
        dtype = prim.promote_types(dtype, prim.dtype(x))
    return prim.concat([prim.cast(prim.reshape(x, layer), dtype) for x in tensors], axis)


@linear_in_first
@strides("unknown if channels last")
def vstack(tensors: List[Tensor]) -> Tensor:
    return cat([with_rank(x, 2) for x in tensors], 0)


@strides("unknown if channels last")
def row_stack(tensors: List[Tensor]) -> Tensor:
    return vstack(tensors)


@linear_in_first
@strides("unknown if channels last")
def hstack(tensors: List[Tensor]) -> Tensor:
    parts = [with_rank(x, 1) for x in tensors]
    return cat(parts, 0 if len(parts) == 0 or parts[0].dim() == 1 else 1)


@linear_in_first
@strides("unknown if channels last")
def dstack(tensors: List[Tensor]) -> Tensor:
    return cat([atleast_3d(x) for x in tensors], 2)


@linear_in_first
@strides("unknown if channels last")
def column_stack(tensors: List[Tensor]) -> Tensor:
    return cat([x if x.dim() > 1 else reshape(x, [numel(x), 1]) for x in tensors], 1)


@linear_in_first
def block_diag(tensors: List[Tensor]) -> Tensor:
    blocks = [with_rank(x, 2) for x in tensors]
    width = sum([block.size(1) for block in blocks])
    rows = []
    left = 0
    for block in blocks:
        require_rank(block, 2, "block_diag")
        rows.append(constant_pad_nd(block, [left, width - left - block.size(1)]))
        left += block.size(1)
    return cat(rows, 0)


@linear_in_first
def block_diag(*tensors: Tensor) -> Tensor:
    return block_diag(list(tensors))


def cartesian_prod(tensors: List[Tensor]) -> Tensor:
    if len(tensors) == 1:
        return tensors[0]
    return stack([flatten(grid) for grid in meshgrid(tensors)], 1)


def cartesian_prod(*tensors: Tensor) -> Tensor:
    return cartesian_prod(list(tensors))


@linear_in_first
def repeat(self: Tensor, repeats: List[int]) -> Tensor:
    assert len(repeats) >= self.dim(), f"{repeats} are too few repeats for {prim.describe(self)}"
    spaced = []
    stretched = []
    merged = []
    for times, extent in zip(checked_shape(repeats), with_rank(self, len(repeats)).shape):
        if not prim.provably(times == 1):
            spaced.append(1)
            stretched.append(times)
        spaced.append(extent)
        stretched.append(extent)
        merged.append(times * extent)
    return prim.copy(prim.reshape(prim.broadcast(prim.reshape(self, spaced), stretched), merged))


@linear_in_first
def repeat(self: Tensor, *repeats: int) -> Tensor:
    return repeat(self, list(repeats))


@linear_in_first
def tile(self: Tensor, dims: List[int]) -> Tensor:
    return repeat(self, [1] * max(self.dim() - len(dims), 0) + list(dims))


@linear_in_first
def tile(self: Tensor, *dims: int) -> Tensor:
    return tile(self, list(dims))


def repeat_interleave(repeats: Tensor, *, output_size: int | None = None) -> Tensor:
    require_rank(repeats, 1, "repeat_interleave")
    assert is_integer_dtype(repeats.dtype), f"repeats are integers, not {prim.describe(repeats)}"
    assert torch.all(repeats >= 0), "repeats cannot be negative"
    total = int(repeats.sum())
    if output_size is not None:
        assert total == output_size, f"the repeats add up to {total}, not to {output_size}"
        total = output_size
    return prim.cast(segment_numbers(cumsum(repeats, 0), max(total, 0)), repeats.dtype)


@linear_in_first
def repeat_interleave(
    self: Tensor, repeats: Tensor | int, dim: int | None = None, *, output_size: int | None = None
) -> Tensor:
    x = flatten(self) if dim is None else self
    axis = 0 if dim is None else wrap_dim(dim, x.dim())
    if isinstance(repeats, Tensor):
        sources = repeat_interleave(prim.expand(repeats, [x.size(axis)]), output_size=output_size)
        return taken_along(x, axis, prim.cast(sources, torch.int64))
    assert repeats >= 0, "repeats cannot be negative"
    assert output_size is None or output_size == x.size(axis) * repeats, (
        f"the repeats add up to {x.size(axis) * repeats}, not to {output_size}"
    )
    spaced = unsqueeze(x, axis + 1)
    stretched = prim.broadcast(spaced, with_entry(spaced.shape, axis + 1, repeats))
    return prim.copy(prim.reshape(stretched, with_entry(x.shape, axis, x.size(axis) * repeats)))


@linear_in_first
@strides("preserved")
def flip(self: Tensor, dims: List[int]) -> Tensor:
    sizes = self.shape
    axes = wrap_dims(dims, len(sizes))
    starts = [max(extent - 1, 0) if axis in axes else 0 for axis, extent in enumerate(sizes)]
    steps = [-1 if axis in axes else 1 for axis in range(len(sizes))]
    return prim.copy(prim.slice(self, starts, steps, sizes))


@linear_in_first
@strides("preserved")
def flip(self: Tensor, *dims: int) -> Tensor:
    return flip(self, list(dims))


@linear_in_first
@strides("preserved")
def fliplr(self: Tensor) -> Tensor:
    return flip(self, [1])


@linear_in_first
@strides("preserved")
def flipud(self: Tensor) -> Tensor:
    return flip(self, [0])


@linear_in_first
@strides("unknown")
def rot90(self: Tensor, k: int = 1, dims: List[int] = (0, 1)) -> Tensor:
    first, second = wrap_dims(dims, self.dim())
    turns = prim.known(k % 4)
    if turns % 2 == 0:
        return flip(self, [first, second] if turns == 2 else [])
    return transpose(flip(self, [second if turns == 1 else first]), first, second)


@linear_in_first
@strides("unknown if channels last")
def roll(self: Tensor, shifts: int | List[int], dims: int | List[int] = ()) -> Tensor:
    amounts = [shifts] if isinstance(shifts, int) else shifts
    axes = [dims] if isinstance(dims, int) else dims
    if len(axes) == 0:
        return prim.reshape(roll(flatten(self), amounts, [0]), self.shape)
    assert len(amounts) == len(axes), "roll needs one shift for each dimension"
    result = self
    for amount, dim in zip(amounts, axes):
        axis = wrap_dim(dim, self.dim())
        extent = self.size(axis)
        moved = amount % max(extent, 1)
        parts = [
            sliced(result, axis, extent - moved, moved),
            sliced(result, axis, 0, extent - moved),
        ]
        result = prim.concat(parts, axis)
    return result


@linear_in_first
def diag_embed(self: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    side = self.size(-1) + abs(offset)
    row = constant_pad_nd(self, [max(offset, 0), max(-offset, 0)]).unsqueeze(-2)
    matrices = masked_fill(row, diagonal_numbers(side, side) != offset, 0)
    return movedim(matrices, [-2, -1], [dim1, dim2])


@linear_in_first
def diag(self: Tensor, diagonal: int = 0) -> Tensor:
    if self.dim() == 1:
        return diag_embed(self, diagonal)
    require_rank(self, 2, "diag")
    return prim.copy(torch.diagonal(self, diagonal))


@linear_in_first
def diagflat(self: Tensor, offset: int = 0) -> Tensor:
    return diag_embed(flatten(self), offset)


def fill_diagonal_(self: Tensor, fill_value: Scalar, wrap: bool = False) -> Tensor:
    assert self.dim() >= 2, "fill_diagonal_ needs at least two dimensions"
    row = positions_along(self, 0)
    if wrap:
        row = row % (self.size(1) + 1)
    on_diagonal = row == positions_along(self, 1)
    for axis in range(2, self.dim()):
        on_diagonal = on_diagonal & (row == positions_along(self, axis))
    return prim.assign(self, masked_fill(self, on_diagonal, fill_value))


@strides("format of first")
@linear_in_first
def pixel_shuffle(self: Tensor, upscale_factor: int) -> Tensor:
    factor = upscale_factor
    channels, height, width = self.shape[-3:]
    kept = channels // (factor * factor)
    blocks = reshape(self, [count_of(self.shape[:-3]), kept, factor, factor, height, width])
    shuffled = prim.copy(prim.permute(blocks, [0, 1, 4, 2, 5, 3]))
    return prim.reshape(shuffled, self.shape[:-3] + [kept, height * factor, width * factor])


@strides("format of first")
@linear_in_first
def pixel_unshuffle(self: Tensor, downscale_factor: int) -> Tensor:
    factor = downscale_factor
    channels, height, width = self.shape[-3:]
    rows = height // factor
    columns = width // factor
    blocks = reshape(self, [count_of(self.shape[:-3]), channels, rows, factor, columns, factor])
    shuffled = prim.copy(prim.permute(blocks, [0, 1, 3, 5, 2, 4]))
    return prim.reshape(shuffled, self.shape[:-3] + [channels * factor * factor, rows, columns])


@strides("format of first")
def channel_shuffle(self: Tensor, groups: int) -> Tensor:
    grouped = unflatten(self, 1, [groups, self.size(1) // groups])
    return prim.reshape(prim.copy(transpose(grouped, 1, 2)), self.shape)


@helper
def padding_amounts(x: Tensor, pad: List[int]):
    """The amounts before and after each axis, from PyTorch's pairs that start at the last axis."""
    assert len(pad) % 2 == 0 and len(pad) <= 2 * x.dim(), (
        f"{pad} is not a valid padding for {prim.describe(x)}"
    )
    low = [0] * x.dim()
    high = [0] * x.dim()
    for pair in range(len(pad) // 2):
        low[-1 - pair] = pad[2 * pair]
        high[-1 - pair] = pad[2 * pair + 1]
    return low, high


@strides("format of first")
def constant_pad_nd(self: Tensor, pad: List[int], value: Tensor | Scalar = 0) -> Tensor:
    low, high = padding_amounts(self, pad)
    starts = [max(-amount, 0) for amount in low]
    kept = [extent - start + min(end, 0) for extent, start, end in zip(self.shape, starts, high)]
    cropped = prim.slice(self, starts, [1] * len(low), checked_shape(kept))
    before = [max(amount, 0) for amount in low]
    after = [max(amount, 0) for amount in high]
    return prim.pad(cropped, fitted(value, self.dtype), before, after)


@helper
def padded_axis(x: Tensor, axis: int, low: int, high: int, mode: str) -> Tensor:
    if mode == "circular":
        x = narrow(x, axis, max(-low, 0), x.size(axis) + min(low, 0) + min(high, 0))
        low, high = max(low, 0), max(high, 0)
    extent = x.size(axis)
    widest = max(low, high)
    assert extent > 0, "cannot pad an empty dimension from its own elements"
    if mode == "reflect":
        assert widest < extent, f"cannot reflect {widest} elements of a dimension of size {extent}"
        first, last, step = low, extent - 2, -1
    elif mode == "circular":
        assert widest <= extent, f"cannot wrap {widest} elements of a dimension of size {extent}"
        first, last, step = extent - low, 0, 1
    else:
        assert mode == "replicate", f"unknown padding mode '{mode}'"
        first, last, step = 0, extent - 1, 0
    parts = [x]
    if not prim.provably(low <= 0):
        parts.insert(0, sliced(x, axis, first, max(low, 0), step))
    if not prim.provably(high <= 0):
        parts.append(sliced(x, axis, last, max(high, 0), step))
    return narrow(prim.concat(parts, axis), axis, max(-low, 0), extent + low + high)


@strides("unknown if channels last")
def pad(self: Tensor, pad: List[int], mode: str = "constant", value: float | None = None) -> Tensor:
    if mode == "constant":
        return constant_pad_nd(self, pad, 0 if value is None else float(value))
    assert value is None or value == 0, f"the padding mode '{mode}' takes no value"
    low, high = padding_amounts(self, pad)
    result = prim.copy(self)
    for axis in range(self.dim()):
        if not prim.provably((low[axis] == 0) & (high[axis] == 0)):
            result = padded_axis(result, axis, low[axis], high[axis], mode)
    return result


def reflection_pad1d(self: Tensor, padding: List[int]) -> Tensor:
    return pad(self, per_axis(padding, 2, "padding"), "reflect")


@strides("unknown if channels last")
def reflection_pad2d(self: Tensor, padding: List[int]) -> Tensor:
    return pad(self, per_axis(padding, 4, "padding"), "reflect")


@strides("unknown if permuted")
def reflection_pad3d(self: Tensor, padding: List[int]) -> Tensor:
    return pad(self, per_axis(padding, 6, "padding"), "reflect")


def replication_pad1d(self: Tensor, padding: List[int]) -> Tensor:
    return pad(self, per_axis(padding, 2, "padding"), "replicate")


@strides("unknown if channels last")
def replication_pad2d(self: Tensor, padding: List[int]) -> Tensor:
    return pad(self, per_axis(padding, 4, "padding"), "replicate")


@strides("unknown if permuted")
def replication_pad3d(self: Tensor, padding: List[int]) -> Tensor:
    return pad(self, per_axis(padding, 6, "padding"), "replicate")


def combinations(self: Tensor, r: int = 2, with_replacement: bool = False) -> Tensor:
    require_rank(self, 1, "combinations")
    if r == 0:
        return filled([0], 0, self.dtype)
    extent = [len(self)] * prim.known(r)
    is_rising = filled(extent, True, torch.bool)
    for axis in range(1, len(extent)):
        step = prim.iota(extent, axis) - prim.iota(extent, axis - 1)
        is_rising = is_rising & (step >= int(not with_replacement))
    return prim.gather(self, [nonzero(is_rising)])


def pad_sequence(
    sequences: List[Tensor],
    batch_first: bool = False,
    padding_value: float = 0.0,
    padding_side: str = "right",
) -> Tensor:
    assert padding_side in ["left", "right"], f"unknown padding side '{padding_side}'"
    assert len(sequences) > 0, "pad_sequence needs at least one tensor"
    # Python's `max` would make the JIT compile again whenever another sequence is the longest.
    longest = prim.bounded(
        tensor([len(x) for x in sequences]).max(), 0, sum([len(x) for x in sequences])
    )
    fill = fitted(padding_value, sequences[0].dtype)
    padded = []
    for x in sequences:
        none = [0] * x.dim()
        missing = [longest - len(x)] + none[1:]
        low, high = (none, missing) if padding_side == "right" else (missing, none)
        padded.append(prim.pad(prim.cast(x, sequences[0].dtype), fill, low, high))
    return stack(padded, 0 if batch_first else 1)
