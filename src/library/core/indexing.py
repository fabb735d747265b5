# Checked gathers and scatters. The primitives clamp or drop an index that is out of range, so
# the indices that a caller gives are checked first.

LONGEST_SCANNED_MASK = 1 << 14
MASK_BLOCK = 32


def as_indices(index: Tensor) -> Tensor:
    assert not prim.is_float(index.dtype) and index.dtype != torch.bool, (
        f"indices must be integers, not {prim.describe(index)}"
    )
    return prim.cast(index, torch.int64)


def checked_indices(index: Tensor, size: int, lowest: int = 0) -> Tensor:
    positions = as_indices(index)
    inside = (positions >= lowest) & (positions < size)
    # One reduction both finds a stray index and names it.
    stray = whole_reduction(
        where(inside, INT64_LOWEST, prim.max(positions, INT64_LOWEST + 1)), "max"
    )
    assert prim.item(stray == INT64_LOWEST), (
        f"index {prim.item(stray)} is out of range for a dimension of size {size}"
    )
    return positions


def wrapped_indices(index: Tensor, size: int) -> Tensor:
    positions = checked_indices(index, size, -size)
    return where(positions < 0, positions + size, positions)


def coordinates_along(index: Tensor, axis: int) -> List[Tensor]:
    sizes = prim.shape(index)
    return [index if other == axis else prim.iota(sizes, other) for other in range(len(sizes))]


def gathered(x: Tensor, axis: int, index: Tensor) -> Tensor:
    """aten::gather, unchecked."""
    return prim.gather(x, coordinates_along(index, axis))


def spread_along(index: Tensor, axis: int, shape: List[int]) -> Tensor:
    """A vector of indices, repeated over the other axes of `shape`."""
    return prim.expand(along_axis(index, axis, len(shape)), with_entry(shape, axis, len(index)))


def taken_along(x: Tensor, axis: int, index: Tensor) -> Tensor:
    """aten::index_select, unchecked."""
    return gathered(x, axis, spread_along(index, axis, x.shape))


def scattered(x: Tensor, updates: Tensor, coordinates: List[Tensor], combine: str) -> Tensor:
    if combine == "replace":
        return prim.scatter(x, updates, coordinates, combine)
    if x.dtype == torch.bool:
        combine = "max" if combine in ["sum", "max"] else "min"
    return prim.cast(
        prim.scatter(upcast_half(x), upcast_half(updates), coordinates, combine), x.dtype
    )


def fits_inside(index: Tensor, x: Tensor, free_axis: int) -> bool:
    fits = True
    for axis in range(x.dim()):
        if axis != free_axis:
            fits &= index.size(axis) <= x.size(axis)
    return fits


def require_inside(index: Tensor, x: Tensor, free_axis: int, is_excused: bool = False):
    assert (index.dim() == x.dim()) | is_excused, (
        f"the index {prim.describe(index)} must have the rank of {prim.describe(x)}"
    )
    if index.dim() == x.dim():
        assert fits_inside(index, x, free_axis) | is_excused, (
            f"the index {prim.describe(index)} is larger than {prim.describe(x)}"
        )


def true_count(mask: Tensor) -> int:
    return prim.bounded(whole_reduction(prim.cast(mask, torch.int64), "sum"), 0, numel(mask))


def ranked_positions(
    mask: Tensor, rank: Tensor, positions: Tensor, count: int, fill: int
) -> Tensor:
    places = [where(mask, rank - 1, -1)]
    return prim.scatter(filled([count], fill, torch.int64), positions, places, "replace")


def scanned_positions(flat: Tensor, count: int, fill: int) -> Tensor:
    rank = prim.scan(prim.cast(flat, torch.int64), 0, "sum")
    return ranked_positions(flat, rank, positions_along(flat, 0), count, fill)


def true_positions(mask: Tensor, count: int, fill: int = 0) -> Tensor:
    """The flat positions of the first `count` true elements. Of a long mask, only the blocks that
    have one are scanned."""
    flat = prim.reshape(mask, [numel(mask)])
    if prim.provably(len(flat) <= LONGEST_SCANNED_MASK):
        return scanned_positions(flat, count, fill)
    length = (len(flat) + MASK_BLOCK - 1) // MASK_BLOCK
    padded = prim.pad(flat, prim.tensor(False, torch.bool), [0], [MASK_BLOCK * length - len(flat)])
    blocks = prim.reshape(prim.cast(padded, torch.uint8), [length, MASK_BLOCK])
    sizes = prim.reshape(prim.reduce(blocks, [1], "sum"), [length])
    busy = scanned_positions(sizes > 0, true_count(sizes > 0), 0)
    rows, sizes = taken_along(blocks, 0, busy), prim.gather(sizes, [busy]).long()
    rank = (prim.scan(sizes, 0, "sum") - sizes).unsqueeze(1) + prim.scan(rows, 1, "sum")
    positions = MASK_BLOCK * busy.unsqueeze(1) + prim.iota([MASK_BLOCK], 0)
    return ranked_positions(rows > 0, rank, positions, count, fill)


def gathered_at(x: Tensor, axis: int, index: Tensor) -> Tensor:
    """Replaces the axis with those of `index`, unchecked."""
    shape = prim.shape(x)
    trailing = len(shape) - axis - 1
    rank = axis + index.dim() + trailing
    before = [axis_positions(shape[i], i, rank) for i in range(axis)]
    after = [axis_positions(shape[i - rank], i, rank) for i in range(rank - trailing, rank)]
    return prim.gather(
        x, before + [prim.reshape(index, prim.shape(index) + [1] * trailing)] + after
    )
