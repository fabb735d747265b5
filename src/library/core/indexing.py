# Checked gathers and scatters. The primitives clamp or drop an index that is out of range, so
# the indices that a caller gives are checked first.

LONGEST_SCANNED = 1 << 12  # elements, beyond which a procedure is quicker than a scan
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


def true_positions(mask: Tensor, count: int) -> Tensor:
    """The flat positions of the first `count` true elements, and -1 for any that are missing. Of a
    long mask, only the blocks that have one are read."""
    flat = prim.reshape(mask, [numel(mask)])
    if prim.provably(len(flat) <= LONGEST_SCANNED):
        places = [where(flat, prim.scan(prim.cast(flat, torch.int64), 0, "sum") - 1, -1)]
        missing = filled([count], -1, torch.int64)
        return prim.scatter(missing, positions_along(flat, 0), places, "replace")
    rows, rest = len(flat) // MASK_BLOCK, len(flat) % MASK_BLOCK
    blocks = prim.reshape(sliced(flat, 0, 0, rows * MASK_BLOCK), [rows, MASK_BLOCK])
    busy = prim.reduce(prim.cast(blocks, torch.uint8), [1], "sum")
    inputs = [blocks, busy, sliced(flat, 0, rows * MASK_BLOCK, rest).unsqueeze(0)]
    found = run_procedure(
        "list_true", inputs, [[1, count]], [], len(flat), False, (), [torch.int64]
    )
    return prim.reshape(found[0], [count])


def segment_numbers(ends: Tensor, length: int) -> Tensor:
    """For each position below `length`, how many of the ends are at or before it. Those rise along
    the last axis, and are not negative."""
    axis, shape = ends.dim() - 1, ends.shape[:-1] + [length]
    if prim.provably(length <= LONGEST_SCANNED):
        places = coordinates_along(ends, axis)
        steps = prim.scatter(filled(shape, 0, torch.int64), ones_like(ends), places, "sum")
        return prim.scan(steps, axis, "sum")
    inputs, cycles = [ends.unsqueeze(-2)], length + 8 * ends.size(-1)
    found = run_procedure("number_segments", inputs, [[1, length]], [], cycles, False)
    return prim.reshape(found[0], shape)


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
